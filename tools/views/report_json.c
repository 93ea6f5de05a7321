/* The sums of `report`, as the members of a JSON object. */
#include "text/words.h"
#include "views/json.h"
#include "views/stats.h"

static void append_member(struct buffer *out, const char *name, uint64_t value) {
  append_format(out, "\"%s\":%llu,", name, (unsigned long long)value);
}

/* Every member and item is followed by a comma, which the closing bracket takes back. */
static void close_with(struct buffer *out, const char *bracket) {
  out->length -= out->data[out->length - 1] == ',';
  append(out, bracket);
  append(out, ",");
}

static void append_spread(struct buffer *out, const char *opening, const struct histogram *times) {
  append(out, opening);
  append_member(out, "count", times->count);
  append_member(out, "total_ns", times->total);
  append_member(out, "median_ns", histogram_percentile(times, 50));
  append_member(out, "p99_ns", histogram_percentile(times, 99));
  append_member(out, "worst_ns", times->worst);
  close_with(out, "}");
}

static void append_tables(struct buffer *out, const struct loop_stats *sums,
                          struct json_codes *codes) {
  char name[64];
  append(out, "\"callbacks\":[");
  for (const struct callback_stats *row = sums->callbacks; row; row = row->hh.next) {
    const struct json_code *code = json_code(codes, row->function);
    append_format(out, "{\"function\":%s,%s,\"kind\":\"%s\",", code->function, code->place,
                  kinds[row->kind].name);
    append_spread(out, "", &row->times);
  }
  close_with(out, "]");
  append(out, "\"pool\":[");
  for (const struct pool_stats *row = sums->pool; row; row = row->hh.next) {
    append_format(out, "{\"op\":\"%s\",\"via\":\"%s\",", operation_name(row->api),
                  row->is_uring ? "io_uring" : "pool");
    append_spread(out, "\"queued\":{", &row->queued);
    append_spread(out, "\"running\":{", &row->running);
    append_spread(out, "\"delivery\":{", &row->delivery);
    close_with(out, "}");
  }
  close_with(out, "]");
  append(out, "\"errors\":[");
  for (const struct error_stats *row = sums->errors; row; row = row->hh.next) {
    append_format(out, "{\"function\":\"%s\",\"in_callback\":%s,%s,\"error\":", apis[row->api].name,
                  row->in_callback ? "true" : "false", json_code(codes, row->site)->place);
    append_json_text(out, uv_err_name_r(row->error, name, sizeof name));
    append(out, ",");
    append_member(out, "count", row->count);
    close_with(out, "}");
  }
  close_with(out, "]");
}

static void append_loop(struct buffer *out, const struct loop_stats *sums,
                        struct json_codes *codes) {
  append(out, "{\"loop\":");
  append_json_buffer(out, &sums->name);
  append(out, ",");
  append_member(out, "pid", (uint64_t)sums->pid);
  append_member(out, "iterations", sums->iterations);
  append_member(out, "waiting_ns", sums->waiting_ns);
  append_member(out, "working_ns", working_ns(sums));
  append(out, "\"phases\":{");
  for (enum step step = 0; step < STEP_NONE; step++) {
    append_format(out, "\"%s\":{", step_name(step));
    append_member(out, "callbacks", sums->phases[step].count);
    append_member(out, "total_ns", sums->phases[step].ns);
    close_with(out, "}");
  }
  close_with(out, "}");
  append_spread(out, "\"timer_lateness\":{", &sums->lateness);
  append_tables(out, sums, codes);
  close_with(out, "}");
}

void append_stats_json(struct buffer *out, const struct stats *stats) {
  const struct model *model = stats->model;
  struct json_codes codes = {0};
  append(out, "\"command\":");
  append_json_buffer(out, &model->command);
  append(out, ",");
  append_member(out, "duration_ns", since_origin(model, model->time));
  append_member(out, "iterations", stats->iterations);
  append_member(out, "callbacks", stats->callbacks);
  append_member(out, "lost", model->lost);
  append(out, "\"notices\":[");
  for (size_t at = 0; at < stats->notices.length; at += strlen(stats->notices.data + at) + 1) {
    append_json_text(out, stats->notices.data + at);
    append(out, ",");
  }
  close_with(out, "]");
  append(out, "\"loops\":[");
  for (const struct loop_stats *sums = stats->loops; sums; sums = sums->next)
    append_loop(out, sums, &codes);
  close_with(out, "]");
  json_codes_free(&codes);
}
