tool_sources += files(
  'node/runtime.c',
  'node/words.c',
  'runtimes.c',
)
