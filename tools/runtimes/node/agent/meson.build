agent_script = custom_target(
  input: ['base.js', 'timers.js', 'servers.js', 'workers.js', 'queues.js', 'promises.js', 'scripts.js', 'main.js'],
  output: 'agent_script.h',
  command: [find_program('embed.sh'), '@INPUT@'],
  capture: true,
)
agent_sources = [agent_script, files('callers.c', 'load.c', 'origins.c', 'promises.c', 'tasks.c')]
