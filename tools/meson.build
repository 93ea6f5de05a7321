subdir('examples')
subdir('page/assets')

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

tool_includes = [includes, include_directories('.')]
tool_dependencies = [core_dependencies, dependency('json-c'), dependency('zlib')]
tool_args = [
  '-DBIN_TO_LIB="@0@"'.format(bin_to_lib.stdout().strip()),
  '-DBUILD_TO_PKG_CONFIG="@0@"'.format(build_to_pkg_config.stdout().strip()),
  '-DPROBE_LIBRARY="@0@"'.format(fs.name(preload.full_path())),
]

# All of the CLI but its main, so that the tests can link it too.
tool = static_library(
  'tool',
  'cli/errors.c',
  'cli/example_list.c',
  'cli/files.c',
  'cli/install.c',
  'cli/options.c',
  'cli/target.c',
  'commands/diagram.c',
  'commands/diff.c',
  'commands/examples.c',
  'commands/export.c',
  'commands/record.c',
  'commands/report.c',
  'commands/run.c',
  'commands/show.c',
  'findings/findings.c',
  'findings/lifetime.c',
  'findings/load.c',
  'findings/misuse.c',
  'findings/print.c',
  'findings/timing.c',
  'page/narrate.c',
  'page/objects.c',
  'page/page.c',
  'page/selection.c',
  'recorder/launch.c',
  'recorder/merge.c',
  'recorder/recorder.c',
  'recorder/rings.c',
  'recorder/sample.c',
  'recorder/scripts.c',
  'recorder/signals.c',
  'recorder/unwind.c',
  'recording/codec.c',
  'recording/reader.c',
  'recording/writer.c',
  'views/background.c',
  'views/json.c',
  'views/json_lines.c',
  'views/order_check.c',
  'views/ordered.c',
  'views/report_json.c',
  'views/report_text.c',
  'views/rows.c',
  'views/stats.c',
  'views/trace_events.c',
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
