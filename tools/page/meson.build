subdir('assets')

tool_sources += files(
  'findings.c',
  'lanes.c',
  'list.c',
  'narrate.c',
  'objects.c',
  'output.c',
  'page.c',
  'queues.c',
  'rankings.c',
  'selection.c',
  'sources.c',
  'states.c',
  'steps.c',
  'survey.c',
  'timeline.c',
)
