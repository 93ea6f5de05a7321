/* uvtrace diagram */
#include "cli/cli.h"
#include "recording/reader.h"
#include "text/words.h"
#include "views/order_check.h"

struct drawing {
  struct buffer out;
  const struct order_check *check;
  bool has_counts;
};

/* `rail` is the line on the left that leads back to the top. */
static void append_box(struct drawing *drawing, const char *rail, const char *name,
                       const char *meaning, const struct box *box) {
  struct buffer *out = &drawing->out;
  size_t start = out->length;
  append_format(out, "%s[ %-13s ]  ", rail, name);
  if (!box || !drawing->has_counts) {
    append_format(out, "%s\n", meaning);
    return;
  }
  append_plural(out, box->count, "callback");
  if (box->count) {
    pad_to(out, start, 50);
    append_duration(out, box->ns);
  }
  if (box == &drawing->check->boxes[STEP_POLL]) {
    pad_to(out, start, 60);
    append(out, "waited ");
    append_duration(out, drawing->check->waiting_ns);
  }
  append(out, "\n");
}

static void append_clock(struct drawing *drawing, const char *rail) {
  append_box(drawing, rail, "update time",
             "reads the clock; uv_now stands still until the next read", NULL);
}

static void append_step(struct drawing *drawing, const char *rail, enum step step,
                        const struct box *box) {
  static const char *const meanings[STEP_COUNT] = {
      [STEP_TIMERS] = "timers that are due, by the time just read",
      [STEP_PENDING] = "I/O callbacks that were put off, such as a finished write's",
      [STEP_IDLE] = "active idle handles, in every iteration",
      [STEP_PREPARE] = "prepare handles, just before the wait",
      [STEP_POLL] = "waits for I/O or the next timer, then runs I/O callbacks",
      [STEP_LATE_PENDING] = "up to 8 more passes, for what poll's callbacks put off",
      [STEP_CHECK] = "check handles, just after the wait",
      [STEP_CLOSING] = "close callbacks, and the requests of closed streams",
  };

  append_box(drawing, rail, step == STEP_LATE_PENDING ? "pending again" : step_name(step),
             meanings[step], box);
}

static void draw(struct drawing *drawing, unsigned version) {
  const struct order_check *check = drawing->check;
  const struct order *order =
      (check->against_docs ? order_of_docs : order_of_libuv)(version, UV_RUN_DEFAULT);
  struct buffer *out = &drawing->out;
  append(out, check->against_docs ? "The diagram published with libuv " : "uv_run in libuv ");
  append_version(out, version);
  append(out, version > LIBUV_NEWEST
                  ? " (newer than uvtrace knows; the order of 1.53 is assumed)\n\n"
                  : "\n\n");
  if (order->lead && !check->against_docs)
    append_box(drawing, "      ", "alive?", "no: uv_run returns", NULL);
  if (order->lead) {
    append_clock(drawing, "      ");
    append_step(drawing, "      ", STEP_TIMERS, &check->lead);
  }
  bool asks_first = !order->lead || check->against_docs;
  bool is_clock_first = !order->lead && check->against_docs;
  if (is_clock_first)
    append_clock(drawing, "  +-> ");
  if (asks_first)
    append_box(drawing, is_clock_first ? "  |   " : "  +-> ", "alive?",
               "no, or stopped: uv_run returns", NULL);
  for (int i = 0; i < order->count; i++) {
    if (order->steps[i] == STEP_TIMERS && !is_clock_first)
      append_clock(drawing, "  |   ");
    append_step(drawing, i || asks_first ? "  |   " : "  +-> ", order->steps[i],
                &check->boxes[order->steps[i]]);
  }
  if (!asks_first)
    append_box(drawing, "  |   ", "alive?", "no, or stopped: uv_run returns", NULL);
  append(out, "  +-----------+\n\n");
  if (!drawing->has_counts && !check->against_docs)
    append(
        out,
        version >= LIBUV_TIMERS_LAST
            ? "UV_RUN_ONCE and UV_RUN_NOWAIT go round once, without the first timers pass.\n"
            : "UV_RUN_ONCE and UV_RUN_NOWAIT go round once; UV_RUN_ONCE then runs timers again.\n");
}

static void append_difference(struct drawing *drawing, const char *text, const uint64_t *seen) {
  append_format(&drawing->out, "  - %s", text);
  if (seen && drawing->has_counts) {
    append(&drawing->out, " Here: ");
    append_plural(&drawing->out, *seen, "callback");
    append(&drawing->out, ".");
  }
  append(&drawing->out, "\n");
}

static void explain_docs(struct drawing *drawing, unsigned version) {
  append(&drawing->out, "Where real libuv differs from this diagram:\n");
  append_difference(drawing, "Between poll and check it runs pending again, up to 8 times.",
                    &drawing->check->boxes[STEP_LATE_PENDING].count);
  append_difference(
      drawing,
      "Closing also runs the write, connect, shutdown and send callbacks of a closed handle.",
      &drawing->check->requests_in_closing);
  if (version >= LIBUV_TIMERS_LAST) {
    append_difference(
        drawing,
        "It asks \"alive?\" before the first timers pass, not after it, so a whole iteration\n"
        "    follows even when that pass fired the last timer.",
        NULL);
    append_difference(drawing, "Only UV_RUN_DEFAULT has the first timers pass.", NULL);
  } else {
    append_difference(drawing, "It asks \"alive?\" before it updates the time, not after.", NULL);
    append_difference(drawing, "UV_RUN_ONCE runs timers a second time, after closing.", NULL);
  }
  append(&drawing->out, drawing->has_counts ? "\n" : "");
}

static void append_verdict(struct buffer *out, const struct order_check *check, uint64_t lost) {
  if (check->departures) {
    append(out, "Verdict: the recording departs from this order. The first departure is in\n  ");
    append_bytes(out, check->departure.data, check->departure.length);
    append(out, ".\n");
  } else if (check->iterations == 0) {
    append(out, "Verdict: no iteration ran, so nothing departs from this order.\n");
  } else {
    append(out, "Verdict: the recording follows this order, in ");
    append_plural(out, check->iterations, "iteration");
    append(out, " and ");
    append_plural(out, check->runs, "uv_run call");
    append(out, ".\n");
  }
  if (lost) {
    append_plural(out, lost, "event");
    append(out, " lost, and not checked.\n");
  }
}

static unsigned parse_version(const char *text) {
  unsigned parts[3] = {0}, count = 0;
  char *at = (char *)text + (*text == 'v');
  for (; count < 3 && *at >= '0' && *at <= '9'; at += *at == '.' && at[1])
    parts[count++] = (unsigned)strtoul(at, &at, 10);
  if (*at || count < 2 || parts[0] != 1 || parts[1] > 255 || parts[2] > 255)
    fail("--against takes a libuv version such as 1.46.0, or docs, not '%s'", text);
  unsigned version = LIBUV_VERSION(parts[0], parts[1], count == 2 && parts[1] == 44 ? 2 : parts[2]);
  if (version < LIBUV_OLDEST)
    fail("uvtrace knows the order of libuv 1.44.2 and later, not of %s", text);
  return version;
}

static void on_notice(void *out, const struct event *event) {
  append_visible(out, event->message.text.bytes, event->message.text.length);
  append(out, "\n");
}

static int run(int argc, char **argv) {
  static const struct option options[] = {VALUE("against", OPTION_AGAINST), END_OF_OPTIONS};
  struct order_check check = {.version = uv_version()};
  while (next_option(&diagram_command, argc, argv, ":h", options) != -1) {
    if (strcmp(optarg, "docs") == 0)
      check.against_docs = true;
    else
      check.against = parse_version(optarg);
  }
  const char *path = take_operands(&diagram_command, argc, argv, 0, 1);

  struct drawing drawing = {.check = &check, .has_counts = path != NULL};
  struct model *model = model_new();
  order_check_attach(&check, model);
  model_listen(model, (const event_handler[EVENT_COUNT]){[EVENT_NOTICE] = on_notice}, &drawing.out);
  if (path)
    read_recording(path, model, READ_WITH_PROGRESS);
  unsigned version = check.against ? check.against : check.version;
  if (!order_of_libuv(version, UV_RUN_DEFAULT)->lead) { /* that order has one box for timers */
    check.boxes[STEP_TIMERS].count += check.lead.count;
    check.boxes[STEP_TIMERS].ns += check.lead.ns;
  }
  draw(&drawing, version);
  if (check.against_docs)
    explain_docs(&drawing, version);
  if (path)
    append_verdict(&drawing.out, &check, model->lost);
  buffer_write(&drawing.out, stdout);
  buffer_free(&drawing.out);
  buffer_free(&check.departure);
  model_free(model);
  return check.departures ? STATUS_DIFFERS : 0;
}

const struct command diagram_command = {
    "diagram", "Draw the loop, and check a recording against it", "[--against VERSION|docs] [FILE]",
    "  --against VERSION    the order of that libuv, not of the installed or recorded one\n"
    "  --against docs       the diagram that libuv publishes, and where libuv differs from it\n"
    "\nexample:\n  uvtrace diagram --against 1.46.0 server.uvt\n",
    run};
