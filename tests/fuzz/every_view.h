/* Gives one block of records to the views, for the fuzzer and for the model's unit test. */
#pragma once

#include "findings/findings.h"
#include "recording/decoder.h"
#include "text/text.h"
#include "views/inspection.h"
#include "views/json_lines.h"
#include "views/order_check.h"
#include "views/stats.h"

static inline void feed_block(struct model *model, const unsigned char *bytes, size_t size) {
  decode_block(bytes, size, (struct record_sink){model_add_record, model}, &(struct skipped){0});
  model_finish(model, 0);
}

static inline void show_every_view(const unsigned char *bytes, size_t size, FILE *out) {
  struct model *model = model_new();
  struct text *text = text_new(model, out, (struct text_options){0});
  struct findings *findings = findings_new(model, 0);
  feed_block(model, bytes, size);
  text_free(text);
  findings_print(findings, out, (struct findings_style){.most = 100});
  findings_free(findings);
  model_free(model);

  model = model_new();
  struct json_lines *json = json_lines_new(model, out, (struct filter){0});
  feed_block(model, bytes, size);
  json_lines_free(json);
  model_free(model);

  model = model_new();
  struct order_check check = {0};
  struct stats *stats = stats_new(model);
  struct inspection_view *inspection = inspection_view_new(model);
  order_check_attach(&check, model);
  feed_block(model, bytes, size);
  stats_sort(stats);
  append_stats_text(&check.departure, stats, true, false);
  append_stats_json(&check.departure, stats);
  append_inspection_text(&check.departure, inspection, false, false);
  append_inspection_json(&check.departure, inspection, true);
  inspection_view_free(inspection);
  buffer_free(&check.departure);
  stats_free(stats);
  model_free(model);
}
