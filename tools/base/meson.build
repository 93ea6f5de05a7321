tool_sources += files(
  'errors.c',
  'files.c',
  'install.c',
  'json.c',
)
