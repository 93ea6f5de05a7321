preload = shared_library(
  'uvtrace-probe',
  probe_sources,
  event_sources,
  'built_in.c',
  arch_entry,
  'node.c',
  'output.c',
  'stack.c',
  'start.c',
  'stdio.c',
  c_args: [probe_args, '-DPATCH_MODULE="libuvtrace-patch.so"'],
  link_args: [probe_link_args, '-static-libgcc'],
  include_directories: tool_includes,
  dependencies: libuv_headers,
  gnu_symbol_visibility: 'hidden',
  override_options: probe_options,
  install: true,
  install_dir: private_dir,
)
runtime_parts += preload

if host_machine.cpu_family() == 'x86_64'
  runtime_parts += shared_library(
    'uvtrace-patch',
    'patch.c',
    include_directories: tool_includes,
    dependencies: cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h'),
    gnu_symbol_visibility: 'hidden',
    override_options: probe_options,
    install: true,
    install_dir: private_dir,
  )
endif
