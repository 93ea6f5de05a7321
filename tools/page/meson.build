subdir('assets')

tool_sources += files(
  'narrate.c',
  'objects.c',
  'page.c',
  'selection.c',
)
