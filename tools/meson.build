tool_includes = [includes, include_directories('.')]
tool_sources = []
subdir('base')
subdir('cli')
subdir('commands')
subdir('examples')
subdir('findings')
subdir('inspect')
subdir('page')
subdir('runtimes') # before the preload, which takes a part of it
subdir('preload')
subdir('recorder')
subdir('recording')
subdir('views')

realpath = [find_program('realpath'), '-m', '-s', '--relative-to']
bin_to_lib = run_command(
  realpath,
  get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('libdir'),
  check: true,
)
build_to_pkg_config = run_command(
  realpath,
  meson.current_build_dir(),
  meson.global_build_root() / 'meson-uninstalled',
  check: true,
)

tool_dependencies = [core_dependencies, dependency('json-c'), dependency('libzstd'), dependency('zlib')]
tool_args = [
  '-DBIN_TO_LIB="@0@"'.format(bin_to_lib.stdout().strip()),
  '-DBUILD_TO_PKG_CONFIG="@0@"'.format(build_to_pkg_config.stdout().strip()),
  '-DPROBE_LIBRARY="@0@"'.format(fs.name(preload.full_path())),
]

# All of the CLI but its main, so that the tests can link it too.
tool = static_library(
  'tool',
  tool_sources,
  c_args: tool_args,
  include_directories: tool_includes,
  dependencies: tool_dependencies,
  link_with: core,
)
tool_dep = declare_dependency(
  link_with: tool,
  include_directories: tool_includes,
  dependencies: tool_dependencies,
)

uvtrace = executable('uvtrace', 'cli/main.c', dependencies: tool_dep, install: true, install_rpath: libuv_rpath)
meson.override_find_program('uvtrace', uvtrace)

install_data('completion/uvtrace', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion/_uvtrace', install_dir: get_option('datadir') / 'zsh/site-functions')

# Beside the CLI, so that it finds the page's files in the same way.
if get_option('fuzzer')
  executable('fuzz-reader', '../tests/fuzz/reader.c', dependencies: tool_dep, link_args: '-fsanitize=fuzzer')
endif
