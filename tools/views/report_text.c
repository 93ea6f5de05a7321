/* The sums of `report`, as tables. */
#include "model/runtime.h"
#include "text/text.h"
#include "text/words.h"
#include "views/stats.h"

enum { NAME_WIDTH = 44, CELL_WIDTH = 10, LOOPS_SHOWN = 4, ROWS_SHOWN = 5 };

struct table {
  struct buffer *out;
  size_t line, rows; /* where the line began, and how many rows a table may have */
  bool colour;
};

static struct buffer *begin_row(struct table *table) {
  table->line = table->out->length;
  append(table->out, "  ");
  return table->out;
}

static void append_cell(struct table *table, void (*append_value)(struct buffer *, uint64_t),
                        uint64_t value) {
  struct buffer cell = {0};
  append_value(&cell, value);
  append_spaces(table->out, CELL_WIDTH - MIN(cell.length, CELL_WIDTH - 1));
  append_bytes(table->out, cell.data, cell.length);
  buffer_free(&cell);
}

static void end_name(struct table *table, uint64_t count) {
  pad_to(table->out, table->line, NAME_WIDTH);
  append_cell(table, append_count, count);
}

static void append_heading(struct table *table, const char *name, const char *cells) {
  append_format(table->out, "\n  %s%-*s%s%s\n", table->colour ? COLOUR_DIM : "", NAME_WIDTH - 2,
                name, cells, table->colour ? COLOUR_OFF : "");
}

static void append_spread(struct table *table, const struct histogram *times) {
  end_name(table, times->count);
  append_cell(table, append_duration, times->total);
  append_cell(table, append_duration, histogram_percentile(times, 50));
  append_cell(table, append_duration, histogram_percentile(times, 99));
  append_cell(table, append_duration, times->worst);
  append(table->out, "\n");
}

static void append_left_out(struct table *table, size_t count) {
  if (count)
    append_format(table->out, "  and %zu more\n", count);
}

static void append_phases(struct table *table, const struct loop_stats *sums) {
  struct buffer *out = begin_row(table);
  uint64_t rest = working_ns(sums);
  append(out, "by phase: ");
  for (enum step step = 0; step < STEP_NONE; step++) {
    if (!sums->phases[step].count)
      continue;
    append_format(out, "%s ", step_name(step));
    append_duration(out, sums->phases[step].ns);
    append(out, ", ");
    rest -= MIN(rest, sums->phases[step].ns);
  }
  append(out, "libuv itself ");
  append_duration(out, rest);
  append(out, "\n");
}

/* By total time, and whichever had the worst single time is never left out. */
static void append_callbacks(struct table *table, const struct loop_stats *sums) {
  const struct callback_stats *worst = sums->callbacks, *row;
  size_t index = 0, left_out = 0;
  if (!worst)
    return;
  for (row = worst; row; row = row->hh.next)
    worst = row->times.worst > worst->times.worst ? row : worst;
  append_heading(table, "callback", "     count     total    median       p99     worst");
  for (row = sums->callbacks; row; row = row->hh.next) {
    if (index++ >= table->rows && row != worst) {
      left_out++;
      continue;
    }
    struct buffer *out = begin_row(table);
    append_function_of(out, row->function, kinds[row->kind].object);
    append_format(out, " (%s", kinds[row->kind].name);
    if (row->function->file && !row->function->words) {
      append(out, ", ");
      append_place(out, row->function);
    }
    append(out, ")");
    append_spread(table, &row->times);
  }
  append_left_out(table, left_out);
  if (sums->lateness.count) {
    append(begin_row(table), "timers fired late by");
    append_spread(table, &sums->lateness);
  }
}

static void append_pool(struct table *table, const struct loop_stats *sums) {
  size_t index = 0;
  if (sums->pool)
    append_heading(table, "thread pool (median, worst)",
                   "     count              queued             running            delivery");
  for (const struct pool_stats *row = sums->pool; row && index++ < table->rows;
       row = row->hh.next) {
    const struct histogram *parts[] = {&row->queued, &row->running, &row->delivery};
    append_format(begin_row(table), "%s%s", row->words ? row->words : operation_name(row->api),
                  row->is_uring ? " (io_uring)" : "");
    end_name(table, row->running.count);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
      if (!parts[i]->count) {
        append_format(table->out, "%*s", 2 * CELL_WIDTH, "-");
        continue;
      }
      append_cell(table, append_duration, histogram_percentile(parts[i], 50));
      append_cell(table, append_duration, parts[i]->worst);
    }
    append(table->out, "\n");
  }
  append_left_out(table, HASH_COUNT(sums->pool) - MIN(HASH_COUNT(sums->pool), table->rows));
}

static void append_errors(struct table *table, const struct loop_stats *sums) {
  size_t index = 0;
  if (sums->errors)
    append_heading(table, "errors", "     count");
  for (const struct error_stats *row = sums->errors; row && index++ < table->rows;
       row = row->hh.next) {
    append_format(begin_row(table), "%s%s, ", apis[row->api].name,
                  row->in_callback ? "'s callback" : "");
    append_place(table->out, row->site);
    end_name(table, row->count);
    append(table->out, "  ");
    append_error(table->out, row->error);
    append(table->out, "\n");
  }
  append_left_out(table, HASH_COUNT(sums->errors) - MIN(HASH_COUNT(sums->errors), table->rows));
}

static void append_functions(struct table *table, const struct script_stats *stats) {
  size_t index = 0;
  if (stats->functions)
    append_heading(table, "function, and its busiest line", "   samples     about     share");
  for (const struct function_stats *row = stats->functions; row && index++ < table->rows;
       row = row->hh.next) {
    struct buffer *out = begin_row(table);
    if (row->line) {
      append_function(out, row->line);
      append(out, " (");
      append_place(out, row->line);
      append(out, ")");
    } else {
      append_format(out, "%s itself", stats->runtime->name);
    }
    end_name(table, row->samples);
    append_cell(table, append_duration, row->ns);
    append_format(out, "%*.0f%%\n", CELL_WIDTH - 1,
                  100.0 * (double)row->ns / (double)stats->sampled_ns);
  }
  append_left_out(table,
                  HASH_COUNT(stats->functions) - MIN(HASH_COUNT(stats->functions), table->rows));
}

static void append_writes(struct table *table, const struct write_stats *rows) {
  size_t index = 0;
  if (rows)
    append_heading(table, "writes, until they completed",
                   "     count     total    median       p99     worst");
  for (const struct write_stats *row = rows; row && index++ < table->rows; row = row->hh.next) {
    struct buffer *out = begin_row(table);
    append_place(out, row->site);
    append(out, ", worst to ");
    append_visible(out, row->peer.length ? row->peer.data : row->slowest.data,
                   row->peer.length ? row->peer.length : row->slowest.length);
    append_spread(table, &row->times);
  }
  append_left_out(table, HASH_COUNT(rows) - MIN(HASH_COUNT(rows), table->rows));
}

static void append_open_handles(struct table *table, const struct open_handles *rows) {
  size_t index = 0;
  if (rows)
    append_heading(table, "handles open at the end", "     count    active");
  for (const struct open_handles *row = rows; row && index++ < table->rows; row = row->hh.next) {
    append_format(begin_row(table), "%s, from ", object_type_names[row->type]);
    append_place(table->out, row->site);
    end_name(table, row->count);
    append_cell(table, append_count, row->active);
    append(table->out, "\n");
  }
  append_left_out(table, HASH_COUNT(rows) - MIN(HASH_COUNT(rows), table->rows));
}

static void append_collections(struct table *table, const struct histogram *pauses) {
  if (!pauses->count)
    return;
  append(table->out, "\n  garbage collection: ");
  append_duration(table->out, pauses->total);
  append(table->out, " in ");
  append_plural(table->out, pauses->count, "pause");
  append(table->out, ", the worst ");
  append_duration(table->out, pauses->worst);
  append(table->out, "\n");
}

static void append_loop(struct table *table, const struct loop_stats *sums, bool is_whole) {
  struct buffer *out = table->out;
  append(out, table->colour ? "\n" COLOUR_BOLD : "\n");
  append_visible(out, sums->name.data, sums->name.length);
  if (sums->command.length)
    append_format(out, " of process %d (%.*s)", sums->pid, (int)sums->command.length,
                  sums->command.data);
  append(out, table->colour ? COLOUR_OFF ": " : ": ");
  append_plural(out, sums->iterations, "iteration");
  append(out, ", waiting ");
  append_duration(out, sums->waiting_ns);
  append(out, ", working ");
  append_duration(out, working_ns(sums));
  if (sums->run_ns)
    append_format(out, " (%.0f%%)", 100.0 * (double)working_ns(sums) / (double)sums->run_ns);
  append(out, "\n");
  if (is_whole && sums->iterations)
    append_phases(table, sums);
  if (is_whole) {
    append_callbacks(table, sums);
    append_pool(table, sums);
  }
  append_errors(table, sums);
}

void append_stats_text(struct buffer *out, const struct stats *stats, bool all, bool colour) {
  const struct model *model = stats->model;
  struct table table = {out, 0, all ? SIZE_MAX : ROWS_SHOWN, colour};
  append_visible(out, model->command.data, MIN(model->command.length, 60));
  append(out, model->command.length > 60 ? "...: " : ": ");
  append_duration(out, since_origin(model, model->time));
  append(out, stats->libuv.length ? " on " : "");
  append_bytes(out, stats->libuv.data, stats->libuv.length);
  append(out, "\n");
  for (size_t at = 0; at < stats->notices.length; at += strlen(stats->notices.data + at) + 1)
    append_format(out, "%s\n", stats->notices.data + at);
  if (model->lost) {
    append_plural(out, model->lost, "event");
    append(out, " lost, so these figures are too low\n");
  }

  size_t index = 0, left_out = 0;
  for (const struct loop_stats *sums = stats->loops; sums; sums = sums->next, index++) {
    if (sums == stats->others && !sums->iterations) {
      append_errors(&table, sums);
    } else if (all || (index < LOOPS_SHOWN && !sums->is_housekeeping)) {
      append_loop(&table, sums, all || index == 0);
    } else {
      left_out += !sums->is_housekeeping;
    }
  }
  if (left_out)
    append_format(out, "\nand %zu more loops; --all has every loop and every row\n", left_out);
  append_writes(&table, stats->objects.writes);
  append_open_handles(&table, stats->objects.open);
  append_functions(&table, &stats->scripts);
  append_collections(&table, &stats->scripts.pauses);
}
