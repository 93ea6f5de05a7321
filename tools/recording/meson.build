tool_sources += files(
  'codec.c',
  'reader.c',
  'writer.c',
)
