tool_sources += files(
  'diagram.c',
  'diff.c',
  'examples.c',
  'export.c',
  'inspect.c',
  'record.c',
  'report.c',
  'run.c',
  'show.c',
)
