tool_sources += files(
  'diagram.c',
  'diff.c',
  'examples.c',
  'export.c',
  'record.c',
  'report.c',
  'run.c',
  'show.c',
)
