tool_sources += files(
  'compile.c',
  'example_list.c',
  'options.c',
  'output_path.c',
  'recorder_options.c',
  'target.c',
)
