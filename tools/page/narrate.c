/* One sentence on what the loop is doing at each step of the page, and why. */
#include "page/parts.h"
#include "text/words.h"

static const char *const phase_work[STEP_COUNT][2] = {
    [STEP_TIMERS] = {"No timer is due, so the timers phase has nothing to do.",
                     "The loop reads the clock and runs the timers that are due."},
    [STEP_PENDING] = {"No I/O callback was put off, so the pending phase has nothing to do.",
                      "The loop runs I/O callbacks that were put off, such as those of writes that "
                      "finished at once."},
    [STEP_IDLE] = {"No idle handle is active, so the idle phase has nothing to do.",
                   "The loop runs every active idle handle, as it does in each iteration."},
    [STEP_PREPARE] = {"No prepare handle is active, so the prepare phase has nothing to do.",
                      "The loop runs prepare handles, the last thing before it may wait."},
    [STEP_POLL] = {"",
                   "The loop works out how long it may wait, and asks the kernel for I/O events."},
    [STEP_CHECK] = {"No check handle is active, so the check phase has nothing to do.",
                    "The loop runs check handles, the first thing after poll."},
    [STEP_CLOSING] = {"No handle is closing, so the closing phase has nothing to do.",
                      "The loop finishes closing the handles that uv_close was called on."},
    [STEP_NONE] = {"", ""},
    [STEP_LATE_PENDING] =
        {"", "Straight after poll, the loop runs the I/O callbacks that were put off during it."},
};

static const char *const causes[KIND_COUNT] = {
    [KIND_TIMER] = " is due",
    [KIND_IDLE] = " is active",
    [KIND_PREPARE] = " is active",
    [KIND_CHECK] = " is active",
    [KIND_CLOSE] = " is now closed, and its memory is the program's again",
    [KIND_ASYNC] = " was sent at least once",
    [KIND_POLL] = "'s descriptor is ready",
    [KIND_SIGNAL] = "'s signal has arrived",
    [KIND_EXIT] = " has ended",
    [KIND_CONNECTION] = " has a connection to accept",
    [KIND_ALLOC] = " is readable and needs a buffer",
    [KIND_READ] = " has been read from",
    [KIND_RECV] = " has been read from",
    [KIND_FS_EVENT] = " saw a change",
    [KIND_FS_POLL] = " saw a change",
    [KIND_WALK] = " is one of the loop's handles",
    [KIND_WORK] = " has reached a pool worker, away from the loop's thread",
};

static void narrate_callback(struct buffer *out, const struct batch *batch,
                             const struct line *line) {
  append_snapshot(out, batch, line->object);
  append(out, causes[line->callback.kind] ? causes[line->callback.kind]
              : line->callback.status < 0 ? " has ended with an error"
                                          : " has finished");
  /* A runtime's words for its function are a label, which may not fit into a sentence. */
  bool is_runtimes = line->function && line->function->words;
  append(out, is_runtimes      ? ", so libuv calls back into the runtime ("
              : line->function ? ", so libuv calls "
                               : ", and there is ");
  append_function_of(out, line->function, line->object.type);
  append(out, is_runtimes ? ")." : ".");
}

static void narrate_poll(struct buffer *out, const struct batch *batch, const struct line *line) {
  int64_t timeout = line->poll.timeout;
  if (timeout > 0)
    append_format(out, "Poll may wait up to %lld ms, because ", (long long)timeout);
  else
    append(out, timeout ? "Poll may wait for as long as it takes, because "
                        : "Poll looks for I/O but does not wait: ");
  append_line_reason(out, batch, line);
  append(out, never_finished(line) ? "; it was still waiting at the end."
              : line->poll.events  ? "; the kernel reports I/O."
              : timeout > 0        ? "; no I/O arrives in that time."
                                   : ".");
}

static const char *effect_of(const struct line *line) {
  const struct api_info *api = &apis[line->call.api];
  if (never_finished(line))
    return ", which does not return.";
  if (line->call.result < 0)
    return ", which fails at once with a negative code.";
  if (line->call.synchronous)
    return " without a callback, so the thread does the work itself and can do nothing else.";
  if (api->role == ROLE_REQUEST)
    return "; the request keeps the loop alive until its callback has run.";
  if (api->role == ROLE_CLOSE)
    return "; the handle belongs to libuv until the closing phase has dealt with it.";
  if (line->call.api == API_uv_stop)
    return "; the iteration still finishes, and then uv_run returns.";
  if (!line->object.number || api->role == ROLE_FOLLOW_UP || line->call.api == API_uv_async_send)
    return ".";
  return !line->object.active ? "; the handle is not active, so it does not keep the loop alive."
         : line->object.referenced
             ? "; the handle is active, so it keeps the loop alive."
             : "; the handle is unreferenced, so it does not keep the loop alive.";
}

static const struct {
  const char *noun, *turn;
} task_words[TASK_KIND_COUNT] = {
    [TASK_SCRIPT] = {"script", "The script's top level runs. What it schedules has to wait."},
    [TASK_TIMEOUT] = {"timeout", "A timeout is due, so its function runs."},
    [TASK_INTERVAL] = {"interval", "An interval is due, so its function runs."},
    [TASK_IMMEDIATE] = {"immediate", "The next immediate leaves its queue and runs."},
    [TASK_TICK] = {"tick", "The next tick leaves its queue and runs, before the loop goes on."},
    [TASK_PROMISE] = {"promise reaction",
                      "A promise is settled, so its reaction leaves the microtask queue and runs."},
    [TASK_AWAIT] = {"await", "What was awaited is settled, so the async function goes on."},
    [TASK_MICROTASK] = {"microtask", "The next microtask leaves its queue and runs."},
    [TASK_IO] = {"I/O callback", "The runtime passes the event to the script's own function."},
};

const char *task_noun(enum task_kind kind) {
  return task_words[kind].noun ? task_words[kind].noun : "task";
}

/* A note may be a sentence already, a sentence in brackets, or a clause. */
static void narrate_remark(struct buffer *out, const struct batch *batch, const struct line *line) {
  const char *text = line_text(batch, line);
  bool is_sentence = line->length && text[line->length - 1] == '.';
  bool is_bracketed = line->length > 2 && text[0] == '(' && text[line->length - 1] == ')';
  if (!is_sentence && !is_bracketed)
    append(out, is_banner(line, BANNER_VERSION) ? "The program uses " : "uvtrace notes this: ");
  append_bytes(out, text + is_bracketed, line->length - 2 * is_bracketed);
  append(out, is_sentence ? "" : ".");
}

void append_narration(struct buffer *out, const struct batch *batch, const struct line *line) {
  switch (line->type) {
  case LINE_RUN:
    append(
        out,
        "The program hands its thread to the loop, which runs only if something keeps it alive.");
    break;
  case LINE_ITERATION:
    append(out, line->iteration.is_lead
                    ? "From libuv 1.45, timers get one pass before the first iteration."
                    : "Something keeps the loop alive, so an iteration begins.");
    break;
  case LINE_PHASE:
    append(out, phase_work[line->step][!line->phase.is_inferred]);
    append(out, !line->phase.is_inferred ? "" : " This is inferred from libuv's order.");
    break;
  case LINE_CALLBACK:
    narrate_callback(out, batch, line);
    break;
  case LINE_CALL:
    append_format(out, "The program calls %s%s", apis[line->call.api].name, effect_of(line));
    break;
  case LINE_POLL:
    narrate_poll(out, batch, line);
    break;
  case LINE_WORK:
    append(out,
           "The work was done away from the loop's thread, and its result comes back in poll.");
    break;
  case LINE_OUTPUT:
    append(out, "The program prints a line.");
    break;
  case LINE_RUN_END:
    append(out, never_finished(line) ? "uv_run never returns."
                : line->run_end.result
                    ? "uv_run returns to the program, although the loop is still alive."
                    : "Nothing keeps the loop alive, so uv_run returns to the program.");
    break;
  case LINE_TASK:
    append(out, task_words[line->task.kind].turn ? task_words[line->task.kind].turn
                                                 : "The runtime runs a task of the script's.");
    break;
  case LINE_TASK_ENDED:
  case LINE_RETURNED:
    append(out, never_finished(line) ? "This callback never returns." : "The callback returns.");
    break;
  case LINE_MARK:
    append(out, "The program marks this moment in the trace.");
    break;
  default:
    narrate_remark(out, batch, line);
  }
}
