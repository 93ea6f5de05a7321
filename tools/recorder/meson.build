tool_sources += files(
  'held.c',
  'launch.c',
  'merge.c',
  'placer.c',
  'recorder.c',
  'rings.c',
  'sample.c',
  'scripts.c',
  'segments.c',
  'signals.c',
  'silence.c',
  'unwind.c',
)
