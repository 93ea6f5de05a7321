tool_sources += files(
  'decoder.c',
  'encoder.c',
  'format_1.c',
  'reader.c',
  'writer.c',
)
