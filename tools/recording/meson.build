tool_sources += files(
  'decoder.c',
  'encoder.c',
  'file.c',
  'format_1.c',
  'lookahead.c',
  'reader.c',
  'reserve.c',
  'spool.c',
  'window.c',
  'writer.c',
)
