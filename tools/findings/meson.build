tool_sources += files(
  'findings.c',
  'lifetime.c',
  'misuse.c',
  'print.c',
  'queues.c',
  'timing.c',
)
