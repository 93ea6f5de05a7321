check = dependency('check', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

# The programs to be traced are the user's, so no sanitizer is in them.
plain = {'c_args': ['-g', '-O0', '-U_FORTIFY_SOURCE'], 'override_options': ['b_sanitize=none', 'b_lto=false']}
programs = [shared_library('wait_spy', 'programs/wait_spy.c', link_args: '-Wl,-z,undefs', kwargs: plain)]
foreach name : ['behaviours', 'buffered', 'broken_calls', 'broken_memory', 'legal', 'planted', 'confined', 'crashes', 'early_ends', 'hangs', 'spins', 'hardships', 'inspected', 'mistakes', 'output', 'random_handles', 'random_loop', 'servers', 'slowness']
  programs += executable(
    name,
    'programs' / name + '.c',
    dependencies: libuv,
    export_dynamic: name == 'random_loop',
    kwargs: plain,
  )
endforeach
programs += executable('cut_window', 'unit/cut_window.c', dependencies: tool_dep)

unit_tests = {
  'buffer': tool_dep,
  'model': tool_dep,
  'owner': tool_dep,
  'pace': tool_dep,
  'recording': tool_dep,
  'summaries': tool_dep,
  'library': uvtrace_dep,
  'feeding': uvtrace_dep,
  'hooks': uvtrace_dep,
  'no_memory': uvtrace_dep,
}
foreach name, subject : unit_tests
  test(
    name,
    executable(name, 'unit/main.c', 'unit' / name + '.c', dependencies: [check, subject]),
    protocol: 'tap',
    suite: 'unit',
    timeout: 300,
  )
endforeach

python = find_program('python3')
e2e_tests = [
  'attach',
  'cli',
  'coverage',
  'diff',
  'endings',
  'exact',
  'export',
  'files',
  'findings',
  'folding',
  'format',
  'harness',
  'inspect',
  'jobs',
  'lessons',
  'linking',
  'machines',
  'buffered',
  'output',
  'page',
  'names',
  'processes',
  'node_errors',
  'node_lines',
  'programs',
  'rings',
  'setup',
  'slowness',
  'sources',
  'rules',
  'survival',
  'tasks',
  'text',
  'threads',
  'window',
]
foreach name : e2e_tests
  test(
    name,
    python,
    args: ['-B', files('e2e/harness.py'), 'test_' + name],
    env: {'UVTRACE_BUILD': meson.project_build_root(), 'UVTRACE_CC': cc.cmd_array()[-1], 'UVTRACE_SANITIZE': get_option('b_sanitize')},
    depends: [uvtrace, libuvtrace, runtime_parts, programs],
    protocol: 'tap',
    suite: 'e2e',
    # The longest start first, so that no core is left waiting for them at the end.
    priority: name in ['exact', 'lessons', 'programs'] ? 1 : 0,
    timeout: 1200,
  )
endforeach
