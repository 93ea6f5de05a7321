tool_sources += files(
  'example_list.c',
  'options.c',
  'recorder_options.c',
  'target.c',
)
