tool_sources += files(
  'launch.c',
  'merge.c',
  'recorder.c',
  'rings.c',
  'sample.c',
  'scripts.c',
  'segments.c',
  'signals.c',
  'silence.c',
  'unwind.c',
)
