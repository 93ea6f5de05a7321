v8_sources = files('node/v8/heap.c', 'node/v8/layout.c', 'node/v8/places.c', 'node/v8/positions.c', 'node/v8/walk.c')

subdir('node/agent')

# What goes into the traced program.
runtime_probe_sources = [agent_sources, v8_sources, files('node/probe.c', 'node/requests.c', 'probes.c')]

tool_sources += v8_sources
tool_sources += files(
  'node/holders.c',
  'node/last_words.c',
  'node/locate.c',
  'node/reader.c',
  'node/runtime.c',
  'node/source_map.c',
  'node/v8/queues.c',
  'node/words.c',
  'runtimes.c',
)
