/* Looks at one thread: whether it runs or is blocked, and its stack.
 *
 * A blocked thread is never stopped: /proc gives its stack pointer, and its stack stands still. */
#include "inspect/internal.h"

enum { FRAMES_MAX = 8192, WORDS_KEPT = 4096 };

/* How long a thread that could run may take to get a core. */
static const uint64_t PATIENCE_NS = 200 * MS, MAPS_LIFETIME_NS = 200 * MS;

enum thread_state { THREAD_GONE, THREAD_RUNNING, THREAD_BLOCKED };

/* /proc gives a blocked thread's call and its six arguments, unless it is in none, and then its
 * stack pointer and its address. */
static enum thread_state read_state(struct look *look, struct buffer *text) {
  struct sample *sample = look->sample;
  uint64_t words[8] = {0};
  size_t count = 0;
  if (!read_thread_file(sample->pid, sample->tid, "syscall", text))
    return THREAD_GONE;
  if (*text->data == 'r')
    return THREAD_RUNNING;
  char *at;
  look->call.number = strtol(text->data, &at, 10);
  while (count < COUNT_OF(words) && *at == ' ')
    words[count++] = strtoull(at, &at, 16);
  if (count < 2 || !words[count - 1])
    return THREAD_GONE;
  memcpy(look->call.arguments, words, sizeof look->call.arguments);
  sample->registers[ARCH_STACK_POINTER] = words[count - 2];
  sample->registers[ARCH_PROGRAM_COUNTER] = words[count - 1];
  return THREAD_BLOCKED;
}

bool is_in_epoll(const struct look *look) {
  return look->call.number == SYS_epoll_pwait || look->call.number == ARCH_EPOLL_WAIT;
}

/* Copies the part of the stack that the sample lacks. It never reads into the next mapping. */
static void copy_rest_of_stack(const struct inspection *inspection, struct sample *sample) {
  uint64_t from = sample->registers[ARCH_STACK_POINTER] + sample->stack.length;
  const struct remote_mapping *mapping =
      remote_mapping_at(&inspection->remote, sample->registers[ARCH_STACK_POINTER]);
  sample_append_stack(sample, from, mapping ? mapping->end : UINT64_MAX);
}

static void read_script(struct inspection *inspection, struct sample *sample) {
  sample_read_script(sample);
  script_stack_merge(sample->script, &inspection->inspector->scripts, (uint64_t[STACK_MAX]){0}, 0);
}

/* The copy counts only if the thread was not put on a core meanwhile, which schedstat counts. */
static bool copy_blocked(struct inspection *inspection, struct look *look, struct buffer *text) {
  struct sample *sample = look->sample;
  struct buffer before = {0};
  read_thread_file(sample->pid, sample->tid, "schedstat", &before);
  bool is_whole = read_state(look, text) == THREAD_BLOCKED;
  if (is_whole) {
    sample->stack.length = 0;
    copy_rest_of_stack(inspection, sample);
    is_whole = read_state(look, text) == THREAD_BLOCKED;
    read_thread_file(sample->pid, sample->tid, "schedstat", text);
    is_whole &= strcmp(before.data, text->data) == 0;
  }
  if (is_whole)
    read_script(inspection, sample);
  buffer_free(&before);
  return is_whole;
}

/* /proc shows a thread in the middle of a long read or write as running, and a stop would make the
 * call return early. So it must have been seen outside the kernel, and moving little at a time. */
static bool is_safe_to_stop(const struct inspection *inspection, struct found_thread *thread) {
  enum { LONG_TRANSFER = 16 << 10, WATCH_MS = 30 };
  const struct usage *before = &thread->baseline;
  if (!before->time) {
    thread->baseline = target_usage(inspection->inspector, thread->tid);
    uv_sleep(WATCH_MS);
  }
  struct usage now = target_usage(inspection->inspector, thread->tid);
  return now.user_ticks > before->user_ticks &&
         now.bytes - before->bytes <= (now.transfers - before->transfers) * LONG_TRANSFER;
}

/* Where perf events are refused, as in most containers, the recorder's sampler stops the thread. */
static bool copy_stopped(struct inspection *inspection, struct look *look) {
  _Atomic uint64_t unused = 0;
  if (!is_safe_to_stop(inspection, look->thread))
    return false;
  struct sample *sample =
      sample_take(inspection->inspector->reader, look->thread->tid, false, &unused);
  inspection->has_stopped_threads = true;
  if (sample)
    script_stack_merge(sample->script, &inspection->inspector->scripts, (uint64_t[STACK_MAX]){0},
                       0);
  if (!sample || sample->problem) {
    sample_free(sample);
    return false;
  }
  sample_free(look->sample);
  buffer_free(&sample->maps);
  look->sample = sample;
  return true;
}

static bool copy_running(struct inspection *inspection, struct look *look, struct buffer *text) {
  struct found_thread *thread = look->thread;
  if (!thread->glance && !(thread->glance = glance_open(thread->tid)))
    return copy_stopped(inspection, look);
  bool has_stack;
  do
    has_stack = glance_take(thread->glance, look->sample, 1);
  while (!has_stack && read_state(look, text) == THREAD_RUNNING &&
         uv_hrtime() - look->time < PATIENCE_NS);
  look->call.number = -1;
  if (has_stack) {
    copy_rest_of_stack(inspection, look->sample);
    read_script(inspection, look->sample);
  } else {
    glance_cancel(thread->glance);
  }
  if (!thread->is_sampled) { /* a user may lock only a few buffers into memory */
    glance_close(thread->glance);
    thread->glance = NULL;
  }
  return has_stack;
}

static bool is_same_wait(const struct look *look, const struct look *earlier) {
  return earlier && is_in_epoll(look) && earlier->call.arguments[0] == look->call.arguments[0] &&
         earlier->call.arguments[1] == look->call.arguments[1];
}

bool look_is_whole(struct inspection *inspection, const struct look *look) {
  size_t count = look->frame_count;
  return count > 2 && (function_of_frame(inspection, look, count - 1)->is_systems ||
                       function_of_frame(inspection, look, count - 2)->is_systems);
}

static bool needs_outer_frames(struct inspection *inspection, const struct look *look) {
  for (size_t i = 0; i < look->frame_count; i++)
    if (function_of_frame(inspection, look, i)->is_run)
      return false;
  return look->frame_count && !look_is_whole(inspection, look);
}

/* Generated code and assembly may have no unwind table. The walk then goes on from the first return
 * address above them from which it reaches the beginning of the thread. */
static void unwind_past_gap(struct inspection *inspection, struct look *look) {
  enum { TRIES_MAX = 48 };
  const uint64_t *words;
  size_t count = look_words(look, &words), known = 1;
  while (known < look->frame_count &&
         remote_code_at(&inspection->remote, look->frames[known].address))
    known++;
  uint64_t low = look->sample->registers[ARCH_STACK_POINTER];
  for (size_t i = (look->frames[known - 1].stack_pointer - low) / sizeof low, tries = 0;
       i < count && tries < TRIES_MAX && known < FRAMES_MAX / 2; i++) {
    if (remote_code_at(&inspection->remote, words[i]) != REMOTE_NATIVE_CODE)
      continue;
    struct sample rest = {look->sample->pid, look->sample->tid,
                          .stack = {(char *)&words[i + 1], (count - i - 1) * sizeof low}};
    rest.registers[ARCH_PROGRAM_COUNTER] = words[i] - 1; /* in the call, and not after it */
    rest.registers[ARCH_STACK_POINTER] = low + (i + 1) * sizeof low;
    struct look outer = {.frames = look->frames + known};
    outer.frame_count =
        unwinder_walk(inspection->unwinder, &rest, outer.frames, FRAMES_MAX - known);
    tries++;
    if (outer.frame_count > 3 && look_is_whole(inspection, &outer)) {
      outer.frames[0].address++;
      look->frame_count = known + outer.frame_count;
      look->flags |= SEEN_PHASE_INFERRED;
      return;
    }
  }
  look->frame_count = known;
}

static void unwind(struct inspection *inspection, struct look *look) {
  static struct stack_frame frames[FRAMES_MAX];
  look->frames = frames;
  look->frame_count = unwinder_walk(inspection->unwinder, look->sample, frames, FRAMES_MAX);
  if (needs_outer_frames(inspection, look))
    unwind_past_gap(inspection, look);
  look->frames = memcpy(allocate(look->frame_count * sizeof *frames + 1), frames,
                        look->frame_count * sizeof *frames);
}

static bool take_stack(struct inspection *inspection, struct look *look, bool is_running,
                       struct buffer *text) {
  if (inspection->runtime && uv_hrtime() - inspection->mapped_at > MAPS_LIFETIME_NS)
    target_read_maps(inspection); /* a runtime compiles into new memory */
  if (inspection->runtime && !look->thread->is_worker)
    look->sample->script =
        script_stack_open(inspection->inspector->reader, &inspection->maps, false);
  return is_running ? copy_running(inspection, look, text) : copy_blocked(inspection, look, text);
}

struct look *look_at(struct inspection *inspection, struct found_thread *thread) {
  struct buffer text = {0};
  struct look *look = NEW(struct look);
  *look = (struct look){
      .thread = thread, .time = uv_hrtime(), .call.number = -1, .sample = NEW(struct sample)};
  *look->sample = (struct sample){inspection->inspector->pid, thread->tid};
  enum thread_state state = read_state(look, &text);
  look->flags = state == THREAD_RUNNING ? STALL_COMPUTING : STALL_WAITING;
  if (state == THREAD_BLOCKED &&
      target_thread_state(inspection->inspector->pid, thread->tid) == 'T')
    look->flags |= SEEN_STOPPED;
  look->same_as = is_same_wait(look, thread->last_wait) ? thread->last_wait : NULL;
  struct system_call call = look->call;
  if (state != THREAD_GONE && !look->same_as &&
      take_stack(inspection, look, state == THREAD_RUNNING, &text)) {
    unwind(inspection, look);
  } else {
    sample_free(look->sample);
    look->sample = NULL;
    look->call = call;
  }
  buffer_free(&text);
  if (state != THREAD_GONE)
    return look;
  look_free(look);
  return NULL;
}

size_t look_words(const struct look *look, const uint64_t **words) {
  *words = look->sample ? (const void *)look->sample->stack.data : NULL;
  return look->sample ? look->sample->stack.length / sizeof **words : 0;
}

/* Keeps only the words just inside its innermost uv_run, among which a callback's handle is. */
void look_trim(struct look *look) {
  if (!look->sample)
    return;
  struct buffer *stack = &look->sample->stack, kept = {0};
  uint64_t *low = &look->sample->registers[ARCH_STACK_POINTER];
  uint64_t high =
      look->run_count ? look->frames[look->runs[look->run_count - 1].frame].stack_pointer : *low;
  size_t end = MIN(high - *low, stack->length), size = MIN(end, WORDS_KEPT * sizeof high);
  if (size)
    append_bytes(&kept, stack->data + end - size, size);
  *low += end - size;
  buffer_free(stack);
  *stack = kept;
}

void look_free(struct look *look) {
  if (!look)
    return;
  sample_free(look->sample);
  free(look->frames);
  free(look);
}
