scdoc = find_program('scdoc', native: true, required: get_option('man'))
if not scdoc.found()
  subdir_done()
endif

foreach section : ['1', '3']
  custom_target(
    input: 'man/uvtrace.@0@.scd'.format(section),
    output: 'uvtrace.' + section,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + section,
  )
endforeach
