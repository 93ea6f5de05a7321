# Trapping needs no runtime, so the preload can be sanitized inside programs that have none.
preload_sanitizer = []
if 'undefined' in get_option('b_sanitize')
  preload_sanitizer = ['-fsanitize=undefined', '-fsanitize-undefined-trap-on-error']
endif

preload = shared_library(
  'uvtrace-probe',
  probe_sources,
  event_sources,
  runtime_probe_sources,
  'accept.c',
  'attach.c',
  'built_in.c',
  preload_arch_sources,
  'checks/arguments.c',
  'checks/contents.c',
  'checks/fds.c',
  'checks/heap.c',
  'checks/holds.c',
  'checks/hooks.c',
  'checks/locals.c',
  'children.c',
  'crashes.c',
  'descriptors.c',
  'dprintf.c',
  'loaded.c',
  'modules.c',
  'observed.c',
  'output.c',
  'own_stack.c',
  'ring_claim.c',
  'ring_writer.c',
  'shared.c',
  'signal_stack.c',
  'stack.c',
  'start.c',
  'stdio.c',
  c_args: [probe_args, preload_sanitizer, '-DPROBE_HOST="preload/probe_host.h"', '-DPATCH_MODULE="libuvtrace-patch.so"'],
  link_args: [probe_link_args, '-static-libgcc', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  include_directories: tool_includes,
  dependencies: libuv_headers,
  gnu_symbol_visibility: 'hidden',
  override_options: probe_options,
  install: true,
  install_dir: private_dir,
)
runtime_parts += preload

# Only x86-64's instructions need a library to decode them.
decoder = host_machine.cpu_family() == 'x86_64' ? cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h') : []
runtime_parts += shared_library(
  'uvtrace-patch',
  'patch.c',
  '../../src' / arch_dir / 'patch.c',
  c_args: preload_sanitizer,
  include_directories: tool_includes,
  dependencies: decoder,
  gnu_symbol_visibility: 'hidden',
  override_options: probe_options,
  install: true,
  install_dir: private_dir,
)
