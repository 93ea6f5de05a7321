tool_sources += files(
  'async_file.c',
  'diff_rows.c',
  'json_facts.c',
  'json_lines.c',
  'object_stats.c',
  'order_check.c',
  'ordered.c',
  'report_json.c',
  'report_text.c',
  'script_stats.c',
  'stats.c',
  'trace_events.c',
)
