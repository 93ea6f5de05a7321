tool_sources += files(
  'functions.c',
  'glance.c',
  'handle.c',
  'handle_list.c',
  'inspect.c',
  'look.c',
  'loops.c',
  'position.c',
  'records.c',
  'requests.c',
  'sockets.c',
  'target.c',
)
