# Each example is installed beside its source, which `uvtrace examples` prints and the page shows.
# They are built the way a newcomer would build them: unoptimised, and with debug information.
examples_dir = private_dir / 'examples'
runtime_parts += fs.copyfile('list.txt', install: true, install_dir: examples_dir)
foreach line : fs.read('list.txt').strip().split('\n')
  source = line.split(' ')[0]
  runtime_parts += fs.copyfile(source, install: true, install_dir: examples_dir)
  if source.endswith('.c')
    runtime_parts += executable(
      fs.stem(source),
      source,
      c_args: ['-g', '-O0', '-U_FORTIFY_SOURCE'],
      dependencies: libuv,
      override_options: ['b_sanitize=none', 'b_lto=false'],
      install: true,
      install_dir: examples_dir,
      install_rpath: libuv_rpath,
    )
  endif
endforeach
