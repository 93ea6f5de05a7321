/* The sums of `report`, as the members of a JSON object. */
#include "text/words.h"
#include "views/json.h"
#include "views/stats.h"

static void put_member(struct buffer *out, const char *name, uint64_t value) {
  put_format(out, "\"%s\":%llu,", name, (unsigned long long)value);
}

/* Every member and item is followed by a comma, which the closing bracket takes back. */
static void close_with(struct buffer *out, const char *bracket) {
  out->length -= out->data[out->length - 1] == ',';
  put(out, bracket);
  put(out, ",");
}

static void put_spread(struct buffer *out, const char *opening, const struct histogram *times) {
  put(out, opening);
  put_member(out, "count", times->count);
  put_member(out, "total_ns", times->total);
  put_member(out, "median_ns", histogram_percentile(times, 50));
  put_member(out, "p99_ns", histogram_percentile(times, 99));
  put_member(out, "worst_ns", times->worst);
  close_with(out, "}");
}

static void put_tables(struct buffer *out, const struct loop_stats *sums,
                       struct json_codes *codes) {
  char name[64];
  put(out, "\"callbacks\":[");
  for (const struct callback_stats *row = sums->callbacks; row; row = row->hh.next) {
    const struct json_code *code = json_code(codes, row->function);
    put_format(out, "{\"function\":%s,%s,\"kind\":\"%s\",", code->function, code->place,
               kinds[row->kind].name);
    put_spread(out, "", &row->times);
  }
  close_with(out, "]");
  put(out, "\"pool\":[");
  for (const struct pool_stats *row = sums->pool; row; row = row->hh.next) {
    put_format(out, "{\"op\":\"%s\",\"via\":\"%s\",", operation_name(row->api),
               row->is_uring ? "io_uring" : "pool");
    put_spread(out, "\"queued\":{", &row->queued);
    put_spread(out, "\"running\":{", &row->running);
    put_spread(out, "\"delivery\":{", &row->delivery);
    close_with(out, "}");
  }
  close_with(out, "]");
  put(out, "\"errors\":[");
  for (const struct error_stats *row = sums->errors; row; row = row->hh.next) {
    put_format(out, "{\"function\":\"%s\",\"in_callback\":%s,%s,\"error\":", apis[row->api].name,
               row->in_callback ? "true" : "false", json_code(codes, row->site)->place);
    put_json_text(out, uv_err_name_r(row->error, name, sizeof name));
    put(out, ",");
    put_member(out, "count", row->count);
    close_with(out, "}");
  }
  close_with(out, "]");
}

static void put_loop(struct buffer *out, const struct loop_stats *sums, struct json_codes *codes) {
  put(out, "{\"loop\":");
  put_json_buffer(out, &sums->name);
  put(out, ",");
  put_member(out, "pid", (uint64_t)sums->pid);
  put_member(out, "iterations", sums->iterations);
  put_member(out, "waiting_ns", sums->waiting_ns);
  put_member(out, "working_ns", working_ns(sums));
  put(out, "\"phases\":{");
  for (enum step step = 0; step < STEP_NONE; step++) {
    put_format(out, "\"%s\":{", step_name(step));
    put_member(out, "callbacks", sums->phases[step].count);
    put_member(out, "total_ns", sums->phases[step].ns);
    close_with(out, "}");
  }
  close_with(out, "}");
  put_spread(out, "\"timer_lateness\":{", &sums->lateness);
  put_tables(out, sums, codes);
  close_with(out, "}");
}

void put_stats_json(struct buffer *out, const struct stats *stats) {
  const struct model *model = stats->model;
  struct json_codes codes = {0};
  put(out, "\"command\":");
  put_json_buffer(out, &model->command);
  put(out, ",");
  put_member(out, "duration_ns", since_origin(model, model->time));
  put_member(out, "iterations", stats->iterations);
  put_member(out, "callbacks", stats->callbacks);
  put_member(out, "lost", model->lost);
  put(out, "\"notices\":[");
  for (size_t at = 0; at < stats->notices.length; at += strlen(stats->notices.data + at) + 1) {
    put_json_text(out, stats->notices.data + at);
    put(out, ",");
  }
  close_with(out, "]");
  put(out, "\"loops\":[");
  for (const struct loop_stats *sums = stats->loops; sums; sums = sums->next)
    put_loop(out, sums, &codes);
  close_with(out, "]");
  json_codes_free(&codes);
}
