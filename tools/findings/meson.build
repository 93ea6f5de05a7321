tool_sources += files(
  'announce.c',
  'blocking.c',
  'findings.c',
  'lifetime.c',
  'misuse.c',
  'print.c',
  'queues.c',
  'scripts.c',
  'stack.c',
  'tables.c',
  'timing.c',
)
