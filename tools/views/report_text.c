/* The sums of `report`, as tables. */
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
  put(table->out, "  ");
  return table->out;
}

static void put_cell(struct table *table, void (*put_value)(struct buffer *, uint64_t),
                     uint64_t value) {
  struct buffer cell = {0};
  put_value(&cell, value);
  put_spaces(table->out, CELL_WIDTH - MIN(cell.length, CELL_WIDTH - 1));
  put_bytes(table->out, cell.data, cell.length);
  buffer_free(&cell);
}

static void end_name(struct table *table, uint64_t count) {
  pad_to(table->out, table->line, NAME_WIDTH);
  put_cell(table, put_count, count);
}

static void put_heading(struct table *table, const char *name, const char *cells) {
  put_format(table->out, "\n  %s%-*s%s%s\n", table->colour ? COLOUR_DIM : "", NAME_WIDTH - 2, name,
             cells, table->colour ? COLOUR_OFF : "");
}

static void put_spread(struct table *table, const struct histogram *times) {
  end_name(table, times->count);
  put_cell(table, put_duration, times->total);
  put_cell(table, put_duration, histogram_percentile(times, 50));
  put_cell(table, put_duration, histogram_percentile(times, 99));
  put_cell(table, put_duration, times->worst);
  put(table->out, "\n");
}

static void put_left_out(struct table *table, size_t count) {
  if (count)
    put_format(table->out, "  and %zu more\n", count);
}

static void put_phases(struct table *table, const struct loop_stats *sums) {
  struct buffer *out = begin_row(table);
  uint64_t rest = working_ns(sums);
  put(out, "by phase: ");
  for (enum step step = 0; step < STEP_NONE; step++) {
    if (!sums->phases[step].count)
      continue;
    put_format(out, "%s ", step_name(step));
    put_duration(out, sums->phases[step].ns);
    put(out, ", ");
    rest -= MIN(rest, sums->phases[step].ns);
  }
  put(out, "libuv itself ");
  put_duration(out, rest);
  put(out, "\n");
}

/* By total time, and whichever had the worst single time is never left out. */
static void put_callbacks(struct table *table, const struct loop_stats *sums) {
  const struct callback_stats *worst = sums->callbacks, *row;
  size_t index = 0, left_out = 0;
  if (!worst)
    return;
  for (row = worst; row; row = row->hh.next)
    worst = row->times.worst > worst->times.worst ? row : worst;
  put_heading(table, "callback", "     count     total    median       p99     worst");
  for (row = sums->callbacks; row; row = row->hh.next) {
    if (index++ >= table->rows && row != worst) {
      left_out++;
      continue;
    }
    struct buffer *out = begin_row(table);
    put_function_of(out, row->function, kinds[row->kind].object);
    put_format(out, " (%s", kinds[row->kind].name);
    if (row->function->file && !row->function->words) {
      put(out, ", ");
      put_place(out, row->function);
    }
    put(out, ")");
    put_spread(table, &row->times);
  }
  put_left_out(table, left_out);
  if (sums->lateness.count) {
    put(begin_row(table), "timers fired late by");
    put_spread(table, &sums->lateness);
  }
}

static void put_pool(struct table *table, const struct loop_stats *sums) {
  size_t index = 0;
  if (sums->pool)
    put_heading(table, "thread pool (median, worst)",
                "     count              queued             running            delivery");
  for (const struct pool_stats *row = sums->pool; row && index++ < table->rows;
       row = row->hh.next) {
    const struct histogram *parts[] = {&row->queued, &row->running, &row->delivery};
    put_format(begin_row(table), "%s%s", operation_name(row->api),
               row->is_uring ? " (io_uring)" : "");
    end_name(table, row->running.count);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
      if (!parts[i]->count) {
        put_format(table->out, "%*s", 2 * CELL_WIDTH, "-");
        continue;
      }
      put_cell(table, put_duration, histogram_percentile(parts[i], 50));
      put_cell(table, put_duration, parts[i]->worst);
    }
    put(table->out, "\n");
  }
  put_left_out(table, HASH_COUNT(sums->pool) - MIN(HASH_COUNT(sums->pool), table->rows));
}

static void put_errors(struct table *table, const struct loop_stats *sums) {
  size_t index = 0;
  if (sums->errors)
    put_heading(table, "errors", "     count");
  for (const struct error_stats *row = sums->errors; row && index++ < table->rows;
       row = row->hh.next) {
    put_format(begin_row(table), "%s%s, ", apis[row->api].name,
               row->in_callback ? "'s callback" : "");
    put_place(table->out, row->site);
    end_name(table, row->count);
    put(table->out, "  ");
    put_error(table->out, row->error);
    put(table->out, "\n");
  }
  put_left_out(table, HASH_COUNT(sums->errors) - MIN(HASH_COUNT(sums->errors), table->rows));
}

static void put_loop(struct table *table, const struct loop_stats *sums, bool is_whole) {
  struct buffer *out = table->out;
  put(out, table->colour ? "\n" COLOUR_BOLD : "\n");
  put_visible(out, sums->name.data, sums->name.length);
  if (sums->command.length)
    put_format(out, " of process %d (%.*s)", sums->pid, (int)sums->command.length,
               sums->command.data);
  put(out, table->colour ? COLOUR_OFF ": " : ": ");
  put_plural(out, sums->iterations, "iteration");
  put(out, ", waiting ");
  put_duration(out, sums->waiting_ns);
  put(out, ", working ");
  put_duration(out, working_ns(sums));
  if (sums->run_ns)
    put_format(out, " (%.0f%%)", 100.0 * (double)working_ns(sums) / (double)sums->run_ns);
  put(out, "\n");
  if (!is_whole)
    return;
  if (sums->iterations)
    put_phases(table, sums);
  put_callbacks(table, sums);
  put_pool(table, sums);
  put_errors(table, sums);
}

void put_stats_text(struct buffer *out, const struct stats *stats, bool all, bool colour) {
  const struct model *model = stats->model;
  struct table table = {out, 0, all ? SIZE_MAX : ROWS_SHOWN, colour};
  put_visible(out, model->command.data, MIN(model->command.length, 60));
  put(out, model->command.length > 60 ? "...: " : ": ");
  put_duration(out, since_origin(model, model->time));
  put(out, stats->libuv.length ? " on " : "");
  put_bytes(out, stats->libuv.data, stats->libuv.length);
  put(out, "\n");
  for (size_t at = 0; at < stats->notices.length; at += strlen(stats->notices.data + at) + 1)
    put_format(out, "%s\n", stats->notices.data + at);
  if (model->lost) {
    put_plural(out, model->lost, "event");
    put(out, " lost, so these figures are too low\n");
  }

  size_t index = 0, left_out = 0;
  for (const struct loop_stats *sums = stats->loops; sums; sums = sums->next, index++) {
    if (sums == stats->others && !sums->iterations) {
      put_errors(&table, sums);
    } else if (all || (index < LOOPS_SHOWN && !sums->is_plumbing)) {
      put_loop(&table, sums, all || index == 0);
    } else {
      left_out += !sums->is_plumbing;
    }
  }
  if (left_out)
    put_format(out, "\nand %zu more loops; --all has every loop and every row\n", left_out);
}
