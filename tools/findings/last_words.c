/* Explains a script that an uncaught error ended. Nothing but the runtime's own report tells of
 * that, so the runtime's table reads it, line by line. */
#include "findings/last_words.h"

#include "findings/endings.h"

#include <limits.h>

enum { QUOTE_MAX = 300 };

static const struct rule rules[] = {
    {.code = "uncaught-error",
     .severity = SEVERITY_ERROR,
     .rank = RANK_ENDING,
     .fix = "Put right what failed, or handle it: catch the exception or the rejection, or listen "
            "for the 'error' event."},
};

struct speaker {
  uint64_t key; /* its pid */
  UT_hash_handle hh;
  struct last_words words;
  struct finding *finding; /* a table of one; it counts if the runtime says no more */
  struct {
    uint64_t address, number; /* of its handle */
    const struct code *site;
    int error;
  } failed; /* the last call on a handle that did */
};

struct listening {
  struct speaker *speakers;
  struct code **places; /* those that the findings point to */
  size_t place_count, place_capacity;
};

extern const struct checks last_words_checks;

static struct speaker *find_speaker(const struct checker *checker, const struct process *process) {
  struct speaker *speaker;
  KEY_FIND(((struct listening *)checker->state)->speakers, (uint64_t)process->pid, speaker);
  return speaker;
}

const struct last_words *find_abort_words(const struct checker *checker,
                                          const struct process *process) {
  const struct speaker *speaker = find_speaker(checker_of(checker, &last_words_checks), process);
  return speaker && speaker->words.is_aborting ? &speaker->words : NULL;
}

static void free_speaker(struct speaker *speaker) {
  discard_tentative(&speaker->finding);
  buffer_free(&speaker->words.message);
  buffer_free(&speaker->words.file);
  free(speaker);
}

static const struct code *keep_place(struct listening *listening, const struct last_words *words) {
  struct buffer text = {0};
  append_bytes(&text, "(unknown)", sizeof "(unknown)");
  append_bytes(&text, words->file.data, MIN(words->file.length, PATH_MAX));
  struct code *place = code_new(&(struct record){.flags = NAME_SCRIPT,
                                                 .length = (uint16_t)text.length,
                                                 .name.line = (uint64_t)words->line},
                                text.data);
  buffer_free(&text);
  *ITEM_AT(listening->places, listening->place_capacity, listening->place_count) = place;
  listening->place_count++;
  return place;
}

static struct speaker *speaker_of(struct checker *checker, const struct process *process) {
  struct speaker *speaker;
  KEY_FIND_OR_ADD(((struct listening *)checker->state)->speakers, (uint64_t)process->pid, speaker);
  return speaker;
}

/* An error from the system has no line of the user's, but the object that it came from does. */
static const struct code *find_origin(struct speaker *speaker, const struct thread *thread) {
  char name[64];
  const struct callback_span *callback = current_callback(thread);
  if (speaker->failed.error && strstr(buffer_text(&speaker->words.message),
                                      uv_err_name_r(speaker->failed.error, name, sizeof name))) {
    /* A server learns its line only after its call. */
    const struct object *handle = process_find_object(thread->process, speaker->failed.address);
    const struct code *site = handle && handle->number == speaker->failed.number
                                  ? handle->origin.site
                                  : speaker->failed.site;
    if (site)
      return site;
  }
  if (!callback)
    return NULL;
  const struct code *origin = made_at(users_object(callback->object));
  return is_users(origin) ? origin : NULL;
}

static void draft_finding(struct checker *checker, const struct event *event,
                          struct speaker *speaker) {
  const struct process *process = event->thread->process;
  const struct last_words *words = &speaker->words;
  const struct code *site =
      words->line ? keep_place(checker->state, words) : find_origin(speaker, event->thread);
  struct finding *finding =
      add_tentative(checker, &speaker->finding, event,
                    (struct occurrence){.rule = &rules[0], .site = site, .concerns_hosts = true});
  struct buffer *out = &finding->message;
  if (process->number > 1)
    append_format(out, "An error that nothing caught ended process %d ", process->pid);
  else
    append(out, "An error that nothing caught ended the program ");
  append_whereabouts(out, event->thread);
  append(out, ".");
  if (words->message.length) {
    append(out, " It was \"");
    append_visible(out, words->message.data, MIN(words->message.length, QUOTE_MAX));
    append(out, words->message.length > QUOTE_MAX ? "...\"." : "\".");
  }
  if (site && !words->line)
    append(out, " Its stack has no line of yours; this one began the work in which it came.");
}

/* A script writes through libuv, and may well pass on another process's report. The runtime writes
 * its own directly. */
static void on_output(void *view, const struct event *event) {
  const struct process *process = event->thread->process;
  bool is_through_libuv = as_call(event->thread->top) || as_run(event->thread->top);
  if (!process->runtime || is_through_libuv ||
      (event->message.flags & (OUTPUT_STDERR | OUTPUT_UNPLACED)) != OUTPUT_STDERR)
    return;
  struct speaker *speaker = speaker_of(view, process);
  discard_tentative(&speaker->finding);
  if (process->runtime->read_last_words(&speaker->words, event->message.text))
    draft_finding(view, event, speaker);
}

/* A child that cannot start, or a server that cannot listen, is reported later, from no callback of
 * its own. */
static void on_call_end(void *view, const struct event *event) {
  const struct call_span *call = event->call;
  if (call->result >= 0 || call->result == UV_EAGAIN || !call->object ||
      !event->thread->process->runtime)
    return;
  struct speaker *speaker = speaker_of(view, event->thread->process);
  speaker->failed.address = call->object->key;
  speaker->failed.number = call->object->number;
  speaker->failed.site = call->object->origin.site;
  speaker->failed.error = (int)call->result;
}

static void on_process_end(void *view, const struct event *event) {
  struct listening *listening = ((struct checker *)view)->state;
  struct speaker *speaker = find_speaker(view, event->thread->process);
  if (!speaker)
    return;
  confirm_tentative(view, &speaker->finding);
  KEY_REMOVE(listening->speakers, speaker);
  free_speaker(speaker);
}

static void free_listening(void *state) {
  struct listening *listening = state;
  TABLE_DESTROY(listening->speakers, free_speaker);
  while (listening->place_count)
    code_free(listening->places[--listening->place_count]);
  free((void *)listening->places);
}

const struct checks last_words_checks = {
    RULES(rules), .call_end_roles = ROLE_BIT(INIT) | ROLE_BIT(START) | ROLE_BIT(HANDLE),
    .state_size = sizeof(struct listening), .free_state = free_listening,
    .handlers = {
        [EVENT_OUTPUT] = on_output,
        [EVENT_CALL_END] = on_call_end,
        [EVENT_PROCESS_END] = on_process_end,
    }};
