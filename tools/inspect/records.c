/* Sends what an inspection found as records, in order of time. */
#include "inspect/internal.h"
#include "model/model.h"

static void send_record(struct inspection *inspection, struct record record, const char *text,
                        size_t length) {
  record.time = inspection->time;
  record.length = (uint16_t)MIN(length, RECORD_MAX_TEXT);
  namer_add_record(inspection->namer, &record, text);
}

static void send_text(struct inspection *inspection, struct record record, const char *text) {
  send_record(inspection, record, text, text ? strlen(text) : 0);
}

static void select_thread(struct inspection *inspection, const struct found_thread *thread) {
  uint64_t pid = (uint64_t)inspection->inspector->pid;
  send_text(
      inspection,
      (struct record){.type = RECORD_THREAD, .thread = {pid, thread ? (uint64_t)thread->tid : pid}},
      NULL);
}

void records_begin(struct inspection *inspection) {
  struct buffer identity = {0};
  char *command = format_text("inspect %d", inspection->inspector->pid);
  send_text(inspection, (struct record){.type = RECORD_START, .start.stall_ns = STALL_NS}, command);
  select_thread(inspection, NULL);
  target_append_identity(inspection->inspector, &identity);
  send_record(inspection,
              (struct record){
                  .type = RECORD_PROCESS,
                  .flags = (uint16_t)(inspection->runtime ? inspection->runtime->process_flag : 0)},
              identity.data, identity.length);
  if (inspection->version)
    send_text(inspection,
              (struct record){.type = RECORD_LIBUV,
                              .flags = inspection->is_built_in ? LIBUV_BUILT_IN : 0,
                              .libuv.version = inspection->version},
              NULL);
  buffer_free(&identity);
  free(command);
}

/* The text of a SAVED_OBJECT is a label, a NUL, and a path or address. */
static void send_object(struct inspection *inspection, struct record record, const char *text) {
  struct buffer both = {0};
  if (text)
    append_format(&both, "%c%s", 0, text);
  record.type = RECORD_SAVED_OBJECT;
  record.saved_object.created_at = inspection->time;
  send_record(inspection, record, both.data, both.length);
  buffer_free(&both);
}

static void send_handle(struct inspection *inspection, const struct found_loop *loop,
                        const struct found_handle *handle) {
  uint32_t callback = function_name(inspection, handle->callback);
  bool is_internal = handle->flags & SEEN_INTERNAL;
  /* The model has none of libuv's own handles, so the numbers of the others are as in a trace. */
  if (!is_internal)
    send_object(inspection,
                (struct record){.flags = (uint16_t)(handle->state | (callback ? SAVED_STARTED : 0)),
                                .saved_object = {.address = handle->key,
                                                 .loop = loop->address,
                                                 .type = handle->type,
                                                 .api = handle->api,
                                                 .callback = callback,
                                                 .due = handle->due,
                                                 .repeat = handle->repeat,
                                                 .bytes = handle->write_queue}},
                handle->api == API_uv_read_start || !callback ? NULL : handle->text);
  if (handle->peer)
    send_text(inspection, (struct record){.type = RECORD_PEER, .peer.object = handle->key},
              handle->peer);
  int64_t due_ms = (int64_t)(MIN(handle->due, INT64_MAX) - loop->read_at / MS);
  send_text(inspection,
            (struct record){.type = RECORD_SEEN_HANDLE,
                            .flags = (uint16_t)handle->flags,
                            .seen_handle = {loop->address, handle->key,
                                            function_name(inspection, handle->flags & SEEN_BACKLOG
                                                                          ? handle->write_callback
                                                                          : handle->callback),
                                            handle->type, handle->state, (uint64_t)handle->fd,
                                            (uint64_t)handle->pid, (uint64_t)handle->signal,
                                            (uint64_t)handle->poll_events, (uint64_t)due_ms,
                                            handle->repeat, handle->write_queue}},
            handle->text);
}

static void send_request(struct inspection *inspection, const struct request *request) {
  send_object(inspection,
              (struct record){.saved_object = {.address = request->key,
                                               .loop = request->loop->address,
                                               .handle = request->handle,
                                               .type = request->type,
                                               .api = request->api,
                                               .callback = function_name(
                                                   inspection, request->work ? request->work
                                                                             : request->callback)}},
              request->text);
  if (request->is_done)
    send_text(
        inspection,
        (struct record){.type = RECORD_SAVED_PROGRESS,
                        .saved_progress = {.object = request->key, .ended = inspection->time}},
        NULL);
}

static void send_stack(struct inspection *inspection, const struct look *look) {
  uint64_t addresses[STACK_MAX];
  look = look->same_as ? look->same_as : look;
  if (!look->sample)
    return;
  /* Of a deep stack, both ends matter more than the middle. */
  size_t count = MIN(look->frame_count, STACK_MAX);
  for (size_t i = 0; i < count; i++)
    addresses[i] = look->frames[i < count / 2 ? i : look->frame_count - count + i].address;
  count =
      script_stack_merge(look->sample->script, &inspection->inspector->scripts, addresses, count);
  /* A STACK holds return addresses, each of which is looked up one byte earlier. */
  if (count && look->frame_count && addresses[0] == look->frames[0].address &&
      look->sample->has_all_registers)
    addresses[0]++;
  send_record(inspection, (struct record){.type = RECORD_STACK}, (const char *)addresses,
              count * sizeof *addresses);
}

static const struct progress *progress_of(const struct look *look, const struct found_loop *loop) {
  for (size_t i = 0; look && i < RUNS_MAX; i++)
    if (look->progress[i].loop == loop)
      return &look->progress[i];
  return NULL;
}

static void send_samples(struct inspection *inspection, const struct look *look) {
  const struct found_thread *thread = look->thread;
  for (struct found_loop *loop = inspection->loops; loop; loop = loop->next) {
    const struct progress *progress = progress_of(look, loop),
                          *last = progress_of(thread->last, loop);
    if (!progress || loop->is_gone || loop->thread != thread)
      continue;
    struct position position =
        position_of(inspection, loop, look, last && last->turn == progress->turn);
    inspection->time = MAX(inspection->time, look->time);
    select_thread(inspection, thread);
    uint32_t callback = function_name(inspection, position.callback);
    if (position.activity != ACTIVITY_WAITING || look == thread->last)
      send_stack(inspection, look);
    send_text(
        inspection,
        (struct record){
            .type = RECORD_SEEN_SAMPLE,
            .flags =
                (uint16_t)(look->flags | (position.is_step_inferred ? SEEN_PHASE_INFERRED : 0)),
            .seen_sample = {loop->address, position.handle, callback, look->stands_for,
                            position.activity, position.step, progress->turn, progress->age_ns,
                            position.activity == ACTIVITY_WAITING
                                ? (uint64_t)(int64_t)(int)look->call.arguments[3]
                                : 0}},
        NULL);
    loop->activity = position.activity == ACTIVITY_UNKNOWN ? loop->activity : position.activity;
  }
}

/* One whose job cannot be found still has one, unless it waits where libuv waits for work. */
static bool is_busy(struct inspection *inspection, const struct found_thread *worker) {
  const struct look *look = worker->last;
  size_t frame;
  if (worker->job || !worker_function(inspection, look, &frame) || look->call.number != SYS_futex)
    return true;
  for (size_t inner = 0; frame-- > 0;) {
    const struct function *function = function_of_frame(inspection, look, frame);
    if (!function->is_systems && !function->is_probes &&
        (++inner > 1 || (function->has_name && !function->is_idle_wait)))
      return true;
  }
  return false;
}

static void send_worker(struct inspection *inspection, const struct found_thread *worker,
                        uint64_t number) {
  const struct request *job = worker->job;
  bool has_job = is_busy(inspection, worker);
  select_thread(inspection, worker);
  if (job)
    send_text(
        inspection,
        (struct record){
            .type = RECORD_SAVED_PROGRESS,
            .saved_progress = {.object = job->key, .began = inspection->time, .worker = number}},
        NULL);
  if (has_job)
    send_stack(inspection, worker->last);
  send_text(
      inspection,
      (struct record){
          .type = RECORD_SEEN_WORKER,
          .flags = (uint16_t)(worker->last->flags | (has_job ? SEEN_BUSY : 0)),
          .seen_worker = {.object = job ? job->key : 0,
                          .ns = job && job->key == worker->first_job ? inspection->sampled_ns : 0}},
      NULL);
}

static void send_loop(struct inspection *inspection, const struct found_loop *loop) {
  struct usage usage = loop->thread ? loop->thread->usage : (struct usage){0};
  select_thread(inspection, loop->thread);
  if (loop->activity != ACTIVITY_OUTSIDE)
    send_text(inspection,
              (struct record){.type = RECORD_SAVED_RUN,
                              .depth = (uint16_t)(loop->thread->run_count++),
                              .saved_run.loop = loop->address},
              NULL);
  send_text(
      inspection,
      (struct record){
          .type = RECORD_SEEN_LOOP,
          .flags = (uint16_t)(loop->flags | (loop->first_iteration ? SEEN_ITERATIONS : 0)),
          .seen_loop = {loop->address, 0, 0, loop->copy.active_reqs.count, usage.time, usage.cpu_ns,
                        loop->iterations, usage.sleeps, usage.bytes, loop->timer_starts}},
      NULL);
}

void records_send(struct inspection *inspection) {
  const struct found_loop *loop;
  const struct look *look;
  uint64_t loops = 0, workers = 0;
  select_thread(inspection, NULL);
  send_text(inspection, (struct record){.type = RECORD_NOTICE},
            "This is a look at a running process from outside. It cannot tell where a handle was "
            "made, or what happened between samples.");
  if (inspection->has_stopped_threads)
    send_text(inspection, (struct record){.type = RECORD_NOTICE},
              "The kernel refused perf events, so running threads were stopped for a moment with "
              "ptrace.");
  DL_FOREACH (inspection->loops, loop) {
    if (loop->is_gone)
      continue;
    send_text(inspection,
              (struct record){.type = RECORD_SAVED_LOOP,
                              .flags = loop->is_default ? SAVED_DEFAULT : 0,
                              .saved_loop = {loop->address, ++loops}},
              NULL);
    for (const struct found_handle *handle = loop->handles; handle; handle = handle->hh.next)
      send_handle(inspection, loop, handle);
  }
  for (const struct request *request = inspection->requests; request; request = request->hh.next)
    if (!request->loop->is_gone)
      send_request(inspection, request);
  DL_FOREACH (inspection->looks, look)
    send_samples(inspection, look);
  inspection->time = uv_hrtime();
  for (const struct found_thread *thread = inspection->threads; thread; thread = thread->next)
    if (thread->is_worker && thread->last)
      send_worker(inspection, thread, ++workers);
  DL_FOREACH (inspection->loops, loop)
    if (!loop->is_gone)
      send_loop(inspection, loop);
}
