includes = include_directories('.', '../include')
install_headers('../include/uvtrace.h')

arch_dir = 'arch' / host_machine.cpu_family()
if not fs.is_dir(arch_dir)
  error('uvtrace supports x86-64 and arm64. Another processor needs a folder in src/arch.')
endif
preload_arch_sources = files(arch_dir / 'entry.S', arch_dir / 'observed.S')

event_sources = files('event/order.c', 'event/tables.c')
events = static_library(
  'events',
  event_sources,
  include_directories: includes,
  dependencies: libuv_headers,
  gnu_symbol_visibility: 'hidden',
)

# The names, the model and the text trace: all that the library and the CLI share.
core_dependencies = [libuv, libdw, demangler, threads]
core = static_library(
  'core',
  'base/buffer.c',
  'base/memory.c',
  'model/callbacks.c',
  'model/calls.c',
  'model/code.c',
  'model/listeners.c',
  'model/model.c',
  'model/objects.c',
  'model/output.c',
  'model/phases.c',
  'model/poll.c',
  'model/process.c',
  'model/save.c',
  'model/spans.c',
  'model/stalls.c',
  'model/tasks.c',
  'names/binary.c',
  'names/debug_info.c',
  'names/demangle.c',
  'names/namer.c',
  'names/owner.c',
  'text/banner.c',
  'text/batch.c',
  'text/describe.c',
  'text/filter.c',
  'text/fold.c',
  'text/lines.c',
  'text/run_lines.c',
  'text/span_lines.c',
  'text/text.c',
  'text/words.c',
  include_directories: includes,
  dependencies: core_dependencies,
  link_with: events,
  gnu_symbol_visibility: 'hidden',
)

# The probe goes into programs that have no sanitizer runtime, and runs before one is ready. It
# tells phases from stack frames, so link-time optimisation must leave those alone.
probe_options = ['b_sanitize=none', 'b_lto=false', 'b_coverage=false']
probe_args = ['-fexceptions', '-fno-plt', '-fno-jump-tables', '-U_FORTIFY_SOURCE']
probe_link_args = [
  '-Wl,-Bsymbolic-functions',
  # The library's own locking must pass a sanitizer that comes before it.
  '-Wl,--export-dynamic-symbol=pthread_mutex_lock',
  '-Wl,-z,now',
]

probe_sources = files(
  arch_dir / 'thunks.S',
  'probe/call.c',
  'probe/callback.c',
  'probe/emit.c',
  'probe/link.c',
  'probe/loop.c',
  'probe/pool.c',
  'probe/resolve.c',
  'probe/wrappers.c',
)

libuvtrace = shared_library(
  'uvtrace',
  probe_sources,
  'library/feed.c',
  'library/guard.c',
  'library/hooks.c',
  'library/labels.c',
  'library/sends.c',
  'library/uvtrace.c',
  'library/watch.c',
  'library/watch_model.c',
  c_args: probe_args,
  link_args: [probe_link_args, '-Wl,--version-script=' + meson.current_source_dir() / 'probe/hidden.map'],
  include_directories: includes,
  link_with: core,
  dependencies: core_dependencies,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
  install_rpath: libuv_rpath,
)

uvtrace_dep = declare_dependency(
  link_with: libuvtrace,
  include_directories: '../include',
  dependencies: libuv,
)
meson.override_dependency('uvtrace', uvtrace_dep)

# The run path lets an experiment start under any prefix, without LD_LIBRARY_PATH.
import('pkgconfig').generate(
  libuvtrace,
  description: 'Hooks and a phase-by-phase trace for libuv loops',
  libraries: '-Wl,-rpath,${libdir}',
  requires: 'libuv >= 1.44.2',
)
