tool_sources += files(
  'compile.c',
  'example_list.c',
  'options.c',
  'recorder_options.c',
  'target.c',
)
