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

# A record passes through a dozen small functions in several files. Clang would need another linker.
is_optimised = get_option('optimization') in ['2', '3']
lto_options = is_optimised and cc.get_id() == 'gcc' ? ['b_lto=true'] : []

# The names, the model and the text trace: all that the library and the CLI share.
core_dependencies = [libuv, libdw, demangler, threads]
frequent_sources = files(
  'base/buffer.c',
  'base/memory.c',
  'base/table.c',
  'model/callbacks.c',
  'model/calls.c',
  'model/ended.c',
  'model/model.c',
  'model/objects.c',
  'model/phases.c',
  'model/poll.c',
  'model/spans.c',
  'text/names.c',
)
# What hooks need only now and then, or only for a printed trace.
occasional_sources = files(
  'model/code.c',
  'model/endings.c',
  'model/hazards.c',
  'model/listeners.c',
  'model/output.c',
  'model/peers.c',
  'model/process.c',
  'model/restore.c',
  'model/save.c',
  'model/seen.c',
  'model/stalls.c',
  'model/tasks.c',
  'names/binary.c',
  'names/debug_info.c',
  'names/demangle.c',
  'names/namer.c',
  'names/owner.c',
  'names/spaces.c',
  'text/banner.c',
  'text/batch.c',
  'text/describe.c',
  'text/filter.c',
  'text/fold.c',
  'text/like_lines.c',
  'text/lines.c',
  'text/run_lines.c',
  'text/scattered.c',
  'text/shapes.c',
  'text/slow.c',
  'text/span_lines.c',
  'text/tally.c',
  'text/text.c',
  'text/words.c',
)
core = static_library(
  'core',
  frequent_sources,
  occasional_sources,
  include_directories: includes,
  dependencies: core_dependencies,
  link_with: events,
  gnu_symbol_visibility: 'hidden',
  override_options: lto_options,
)

# The probe goes into programs that have no sanitizer runtime, and runs before one is ready. It
# tells phases from stack frames, so link-time optimisation must leave those alone.
probe_options = ['b_sanitize=none', 'b_lto=false', 'b_coverage=false']
probe_args = ['-fexceptions', '-fno-plt', '-fno-jump-tables', '-U_FORTIFY_SOURCE']
# Each access through x86's segment register is slower than one through a plain pointer.
probe_args += cc.get_supported_arguments('-mno-tls-direct-seg-refs')
probe_link_args = [
  '-Wl,-Bsymbolic-functions',
  # The library's own locking must pass a sanitizer that comes before it.
  '-Wl,--export-dynamic-symbol=pthread_mutex_lock',
  # What the library prints must pass the preload, which places it in the trace.
  '-Wl,--export-dynamic-symbol=fwrite',
  '-Wl,-z,now',
]

probe_sources = files(
  arch_dir / 'thunks.S',
  'probe/call.c',
  'probe/call_text.c',
  'probe/callback.c',
  'probe/emit.c',
  'probe/link.c',
  'probe/loop.c',
  'probe/pool.c',
  'probe/resolve.c',
  'probe/wrappers.c',
)

# The library is meant to be small, so it compiles its own copy of what it shares with the CLI and
# the preload: what runs for every event at -O2, and the long, flat rest for size.
size_args = ['-ffunction-sections', '-fdata-sections']
library_arguments = {
  'c_args': [probe_args, size_args, '-DPROBE_HOST="library/probe_host.h"'],
  'include_directories': includes,
  'dependencies': core_dependencies,
  'gnu_symbol_visibility': 'hidden',
}
compact_parts = static_library(
  'compact-parts',
  occasional_sources,
  'library/feed.c',
  'library/guard.c',
  'library/labels.c',
  'library/stdio.c',
  'library/uvtrace.c',
  'library/watch.c',
  'library/watch_model.c',
  override_options: is_optimised ? ['optimization=s'] : [],
  kwargs: library_arguments,
)
probe_part = static_library(
  'probe-part',
  probe_sources,
  override_options: ['b_lto=false'] + (is_optimised ? ['optimization=2'] : []),
  kwargs: library_arguments,
)
library_link_args = ['-Wl,--gc-sections', '-Wl,--version-script=' + meson.current_source_dir() / 'probe/hidden.map']
if cc.get_define('__GLIBC_MINOR__', prefix: '#include <features.h>').to_int() >= 36
  library_link_args += cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs')
endif

libuvtrace = shared_library(
  'uvtrace',
  frequent_sources,
  'library/clock.c',
  'library/feed_usual.c',
  'library/hooks.c',
  'library/sends.c',
  link_args: [probe_link_args, library_link_args],
  link_with: events,
  link_whole: [compact_parts, probe_part],
  override_options: (is_optimised ? ['optimization=2'] : []) + lto_options,
  kwargs: library_arguments,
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
