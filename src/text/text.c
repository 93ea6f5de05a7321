/* The text trace: lays lines out in columns, under a heading for each thread. */
#include "text/text.h"

#include "text/words.h"

#include <unistd.h>

enum { PHASE_WIDTH = 10, RIGHT_COLUMN = 66, DURATION_WIDTH = 8, SLOW_WRITE_NS = 250000000 };

struct text {
  struct lines *lines;
  FILE *out;
  bool colour, has_status;
  bool has_printed, in_section, told_legend;
  const struct thread_lines *speaker;
  struct buffer buffer;
};

bool wants_colour(FILE *out) {
  const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
  return isatty(fileno(out)) && !(refusal && *refusal) &&
         !(terminal && strcmp(terminal, "dumb") == 0);
}

static void paint(struct text *text, const char *colour) {
  if (text->colour && colour)
    append(&text->buffer, colour);
}

/* As pad_to, for uvtrace's own words, whose width is their length. */
static inline void pad_ascii(struct buffer *out, size_t start, size_t column) {
  size_t width = out->length - start;
  append_spaces(out, width + 2 > column ? 2 : column - width);
}

/* A blank line comes between threads, and between a uv_run and the code around it. */
static inline void begin_section(struct text *text, const struct thread_lines *own, bool is_outside,
                                 bool is_top) {
  bool is_new_speaker = text->speaker != own;
  if (!is_new_speaker && !is_top && is_outside == text->in_section && text->has_printed &&
      !text->has_status)
    return; /* as for nearly every line */
  bool is_main = own->thread->number == 1 && own->thread->process->number == 1;
  if (text->has_status)
    append(&text->buffer, "\r\033[K");
  text->has_status = false;
  if (text->has_printed && (is_new_speaker || is_top || is_outside != text->in_section))
    append(&text->buffer, "\n");
  if (is_outside ? is_new_speaker || !text->in_section
                 : is_new_speaker && !(is_main && !text->has_printed)) {
    paint(text, COLOUR_BOLD);
    append_thread(&text->buffer, own->thread);
    paint(text, COLOUR_OFF);
    append(&text->buffer, "\n");
  }
  text->speaker = own;
  text->in_section = is_outside;
  text->has_printed = true;
}

static const char *colour_of(const struct line *line) {
  if (is_alarming(line))
    return COLOUR_RED;
  static const char *const colours[LINE_TYPE_COUNT] = {
      [LINE_RUN] = COLOUR_BOLD,    [LINE_RUN_END] = COLOUR_BOLD, [LINE_CALLBACK] = COLOUR_CYAN,
      [LINE_WORK] = COLOUR_DIM,    [LINE_OUTPUT] = COLOUR_GREEN, [LINE_MARK] = COLOUR_GREEN,
      [LINE_NOTE] = COLOUR_YELLOW, [LINE_TASK] = COLOUR_CYAN};
  return colours[line->type];
}

static bool has_line(const struct code *code) {
  return code && code->file && !code->words;
}

/* True for most lines, which then need not be read back to count their columns. */
static bool is_ascii(const struct line *line) {
  return (line->type == LINE_CALL || line->type == LINE_CALLBACK || line->type == LINE_POLL) &&
         !line->is_error && !line->length && !line->object.label && !line->handle.label &&
         (!line->function || line->function->is_ascii);
}

static void append_right_column(struct text *text, const struct line *line, size_t start) {
  struct buffer *out = &text->buffer;
  bool is_callback = line->type == LINE_CALLBACK || line->type == LINE_RETURNED;
  bool is_task = line->type == LINE_TASK || line->type == LINE_TASK_ENDED;
  bool is_timed =
      line->progress != PROGRESS_OPEN &&
      (line->type == LINE_POLL || (line->type == LINE_REPEAT && line->duration) || is_task ||
       (is_callback && line->function) || (line->type == LINE_CALL && line->call.is_timed));
  bool shows_site =
      is_callback ? has_line(line->site) && line->type == LINE_CALLBACK : line->site != NULL;
  bool shows_function = line->type == LINE_CALLBACK && has_line(line->function);
  if (!is_timed && !shows_site && !shows_function)
    return;
  if (!text->colour && is_ascii(line))
    pad_ascii(out, start, RIGHT_COLUMN);
  else
    pad_to(out, start, RIGHT_COLUMN);
  paint(text, COLOUR_DIM);
  size_t column = out->length;
  if (line->type == LINE_POLL)
    append_real_wait(out, line->poll.timeout, line->duration);
  else if (is_timed)
    append_duration(out, line->duration);
  if (is_timed && (shows_site || shows_function))
    pad_ascii(out, column, DURATION_WIDTH);
  if (line->type == LINE_CALLBACK && line->callback.completion >= SLOW_WRITE_NS) {
    append(out, "(the write took ");
    append_duration(out, line->callback.completion);
    append(out, ") ");
  }
  if (shows_function)
    append_place(out, line->function);
  if (shows_site && is_callback)
    append(out, shows_function ? ", from " : "from ");
  if (shows_site && shows_function && strcmp(line->site->file, line->function->file) == 0) {
    append(out, "line ");
    append_signed(out, line->site->line);
  } else if (shows_site) {
    if (line->site->flags & NAME_SCRIPT && !is_task) {
      append_function(out, line->site);
      append(out, ", ");
    }
    append_place(out, line->site);
  }
  paint(text, COLOUR_OFF);
}

/* A phase's name is kept in the thread's `data` until the first line of that phase comes. */
static void append_margin(struct text *text, struct thread_lines *own, const struct line *line) {
  struct buffer *out = &text->buffer;
  size_t start = out->length;
  if (own->data && line->indent >= PHASE_WIDTH) {
    append_spaces(out, line->indent - PHASE_WIDTH);
    append(out, own->data);
    pad_ascii(out, start, line->indent);
  } else {
    append_spaces(out, line->indent);
  }
  own->data = NULL;
}

static void append_empty_phase(struct text *text, const struct line *line) {
  struct buffer *out = &text->buffer;
  size_t start = out->length;
  paint(text, COLOUR_DIM);
  append_spaces(out, line->indent);
  size_t name = out->length;
  append(out, step_name(line->step));
  pad_ascii(out, name, PHASE_WIDTH);
  append(out, "-");
  if (!text->told_legend) {
    pad_to(out, start, RIGHT_COLUMN);
    append(out, "(inferred: nothing ran in it)");
  }
  text->told_legend = true;
  paint(text, COLOUR_OFF);
  append(out, "\n");
}

static void print_line(struct text *text, struct thread_lines *own, const struct batch *batch,
                       const struct line *line) {
  struct buffer *out = &text->buffer;
  if (line->type == LINE_PHASE && !line->phase.is_inferred) {
    own->data = (void *)step_name(line->step);
    return;
  }
  if (line->type == LINE_BANNER && own->thread->process->number == 1)
    text->speaker = own;
  /* A child's version goes under that child's heading. */
  bool stands_apart = line->type == LINE_BANNER &&
                      !(line->banner == BANNER_VERSION && own->thread->process->number > 1);
  begin_section(text, own, line->is_outside && !stands_apart,
                line->indent == 0 && line->type != LINE_RUN_END && text->speaker == own);
  if (line->type == LINE_PHASE) {
    append_empty_phase(text, line);
    return;
  }
  size_t start = out->length;
  append_margin(text, own, line);
  const char *colour = text->colour ? colour_of(line) : NULL;
  paint(text, colour);
  append_line(out, batch, line, false);
  paint(text, colour ? COLOUR_OFF : NULL);
  append_right_column(text, line, start);
  append(out, "\n");
}

static void print_lines(void *context, struct thread_lines *own, const struct batch *batch) {
  struct text *text = context;
  for (size_t i = batch->sent; i < batch->count; i++)
    print_line(text, own, batch, &batch->lines[i]);
  buffer_write(&text->buffer, text->out);
}

static void append_slow(struct text *text, const struct fold *fold) {
  struct buffer *out = &text->buffer;
  for (size_t i = 0; i < MIN(fold->slow_count, FOLD_SLOW_MAX); i++) {
    const struct slow *slow = &fold->slow[i];
    append_spaces(out, fold->indent + 2);
    paint(text, COLOUR_YELLOW);
    append(out, "but iteration ");
    append_count(out, slow->iteration);
    append(out, slow->cause == SLOW_WORK   ? " took "
                : slow->cause == SLOW_WAIT ? " waited "
                                           : " was off the CPU for ");
    append_duration(out, slow->duration);
    append(out, slow->cause == SLOW_OFF_CPU ? " (inferred: poll could not wait)"
                : slow->cause == SLOW_WAIT  ? " in poll"
                : slow->callback            ? ", in "
                                            : "");
    if (slow->callback)
      append_function(out, slow->callback);
    if (i + 1 == FOLD_SLOW_MAX && fold->slow_count > FOLD_SLOW_MAX) {
      append(out, ", and ");
      append_count(out, fold->slow_count - FOLD_SLOW_MAX);
      append(out, " more took over 1 ms (show --min-duration 1ms lists them)");
    }
    paint(text, COLOUR_OFF);
    append(out, "\n");
  }
}

/* Every error and every line of output, and the commonest callbacks. */
static void append_tallies(struct text *text, const struct fold *fold) {
  enum { CALLBACKS_SHOWN = 6, COUNT_WIDTH = 10 };
  struct buffer *out = &text->buffer;
  uint64_t shown = 0, others = 0;
  for (const struct tally *tally = fold->tallies; tally; tally = tally->hh.next) {
    if (!tally->is_error && !tally->is_output && ++shown > CALLBACKS_SHOWN) {
      others += tally->count;
      continue;
    }
    size_t start = out->length;
    append_spaces(out, fold->indent + 2);
    paint(text, tally->is_error ? COLOUR_RED : tally->is_output ? COLOUR_GREEN : COLOUR_DIM);
    append_count(out, tally->count);
    append(out, " x");
    pad_to(out, start, fold->indent + 2 + COUNT_WIDTH);
    append_bytes(out, tally->words.data, tally->words.length);
    paint(text, COLOUR_OFF);
    append(out, "\n");
  }
  if (others) {
    append_spaces(out, fold->indent + 2);
    append(out, "and ");
    append_plural(out, others, "other callback");
    append(out, "\n");
  }
}

static void print_fold(void *context, struct thread_lines *own, const struct fold *fold) {
  struct text *text = context;
  struct buffer *out = &text->buffer;
  begin_section(text, own, fold->is_jobs, fold->is_whole_runs);
  size_t start = out->length;
  append_spaces(out, fold->is_whole_runs ? 0 : fold->indent);
  append_fold(out, fold);
  pad_to(out, start, RIGHT_COLUMN);
  paint(text, COLOUR_DIM);
  append_duration(out, fold->end - fold->start);
  paint(text, COLOUR_OFF);
  append(out, "\n");
  append_tallies(text, fold);
  append_slow(text, fold);
  buffer_write(out, text->out);
}

static void forget_thread(void *context, struct thread_lines *own) {
  struct text *text = context;
  if (text->speaker == own)
    text->speaker = NULL;
}

struct text *text_new(struct model *model, FILE *out, struct text_options options) {
  struct text *text = NEW(struct text);
  text->out = out;
  text->colour = options.colour;
  text->lines = lines_new(model, options.lines,
                          (struct line_sink){print_lines, print_fold, NULL, forget_thread, text});
  return text;
}

void text_free(struct text *text) {
  lines_free(text->lines);
  buffer_free(&text->buffer);
  free(text);
}

void text_flush(struct text *text) {
  lines_flush(text->lines);
}

void text_catch_up(struct text *text, uint64_t now) {
  lines_catch_up(text->lines, now);
  const struct fold *fold = lines_open_fold(text->lines);
  if (!fold || !text->colour)
    return;
  append(&text->buffer, "\r\033[K  " COLOUR_DIM);
  append_fold(&text->buffer, fold);
  append(&text->buffer, " ..." COLOUR_OFF);
  buffer_write(&text->buffer, text->out);
  text->has_status = true;
}
