/* The sums of `report`, as the members of a JSON object. */
#include "text/words.h"
#include "views/json_facts.h"
#include "views/stats.h"

static void add_times(struct buffer *out, const struct histogram *times) {
  json_uint(out, "count", times->count);
  json_uint(out, "total_ns", times->total);
  json_uint(out, "median_ns", histogram_percentile(times, 50));
  json_uint(out, "p99_ns", histogram_percentile(times, 99));
  json_uint(out, "worst_ns", times->worst);
}

static void add_times_object(struct buffer *out, const char *key, const struct histogram *times) {
  json_begin_object(out, key);
  add_times(out, times);
  json_end_object(out);
}

static void add_phases(struct buffer *out, const struct loop_stats *sums) {
  json_begin_object(out, "phases");
  for (enum step step = 0; step < STEP_NONE; step++) {
    json_begin_object(out, step_name(step));
    json_uint(out, "callbacks", sums->phases[step].count);
    json_uint(out, "total_ns", sums->phases[step].ns);
    json_end_object(out);
  }
  json_end_object(out);
}

static void add_callbacks(struct buffer *out, const struct loop_stats *sums,
                          struct json_codes *codes) {
  json_begin_array(out, "callbacks");
  for (const struct callback_stats *row = sums->callbacks; row; row = row->hh.next) {
    json_begin_object(out, NULL);
    json_function(out, codes, row->function);
    json_word(out, "kind", kinds[row->kind].name);
    add_times(out, &row->times);
    json_end_object(out);
  }
  json_end_array(out);
}

static void add_pool(struct buffer *out, const struct loop_stats *sums) {
  json_begin_array(out, "pool");
  for (const struct pool_stats *row = sums->pool; row; row = row->hh.next) {
    json_begin_object(out, NULL);
    json_word(out, "op", operation_name(row->api));
    if (row->words)
      json_string(out, "job", row->words);
    json_word(out, "via", row->is_uring ? "io_uring" : "pool");
    add_times_object(out, "queued", &row->queued);
    add_times_object(out, "running", &row->running);
    add_times_object(out, "delivery", &row->delivery);
    json_end_object(out);
  }
  json_end_array(out);
}

static void add_errors(struct buffer *out, const struct loop_stats *sums,
                       struct json_codes *codes) {
  json_begin_array(out, "errors");
  for (const struct error_stats *row = sums->errors; row; row = row->hh.next) {
    json_begin_object(out, NULL);
    json_word(out, "function", apis[row->api].name);
    json_boolean(out, "in_callback", row->in_callback);
    json_place(out, codes, row->site);
    json_error(out, row->error);
    json_uint(out, "count", row->count);
    json_end_object(out);
  }
  json_end_array(out);
}

static void add_loop(struct buffer *out, const struct loop_stats *sums, struct json_codes *codes) {
  json_begin_object(out, NULL);
  json_buffer(out, "loop", &sums->name);
  json_int(out, "pid", sums->pid);
  json_uint(out, "iterations", sums->iterations);
  json_uint(out, "waiting_ns", sums->waiting_ns);
  json_uint(out, "working_ns", working_ns(sums));
  add_phases(out, sums);
  add_times_object(out, "timer_lateness", &sums->lateness);
  add_callbacks(out, sums, codes);
  add_pool(out, sums);
  add_errors(out, sums, codes);
  json_end_object(out);
}

static void add_scripts(struct buffer *out, const struct script_stats *stats,
                        struct json_codes *codes) {
  if (stats->pauses.count)
    add_times_object(out, "gc", &stats->pauses);
  if (!stats->functions)
    return;
  json_begin_array(out, "functions");
  for (const struct function_stats *row = stats->functions; row; row = row->hh.next) {
    json_begin_object(out, NULL);
    json_function(out, codes, row->line);
    json_uint(out, "samples", row->samples);
    json_uint(out, "estimated_ns", row->ns);
    json_end_object(out);
  }
  json_end_array(out);
}

static void add_objects(struct buffer *out, const struct object_stats *stats,
                        struct json_codes *codes) {
  json_begin_array(out, "writes");
  for (const struct write_stats *row = stats->writes; row; row = row->hh.next) {
    json_begin_object(out, NULL);
    json_function(out, codes, row->site);
    add_times(out, &row->times);
    json_buffer(out, "worst_handle", &row->slowest);
    if (row->peer.length)
      json_buffer(out, "worst_peer", &row->peer);
    json_end_object(out);
  }
  json_end_array(out);
  json_begin_array(out, "open_handles");
  for (const struct open_handles *row = stats->open; row; row = row->hh.next) {
    json_begin_object(out, NULL);
    json_word(out, "type", object_type_names[row->type]);
    json_function(out, codes, row->site);
    json_uint(out, "count", row->count);
    json_uint(out, "active", row->active);
    json_end_object(out);
  }
  json_end_array(out);
}

void append_stats_json(struct buffer *out, const struct stats *stats) {
  const struct model *model = stats->model;
  struct json_codes codes = {0};
  json_buffer(out, "command", &model->command);
  json_uint(out, "duration_ns", since_origin(model, model->time));
  json_uint(out, "iterations", stats->iterations);
  json_uint(out, "callbacks", stats->callbacks);
  json_uint(out, "lost", model->lost);
  json_begin_array(out, "notices");
  for (size_t at = 0; at < stats->notices.length; at += strlen(stats->notices.data + at) + 1)
    json_string(out, NULL, stats->notices.data + at);
  json_end_array(out);
  json_begin_array(out, "loops");
  for (const struct loop_stats *sums = stats->loops; sums; sums = sums->next)
    add_loop(out, sums, &codes);
  json_end_array(out);
  add_scripts(out, &stats->scripts, &codes);
  add_objects(out, &stats->objects, &codes);
  json_codes_free(&codes);
}
