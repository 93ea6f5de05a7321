/* An inspection as the members of a JSON object. */
#include "text/words.h"
#include "views/inspection.h"
#include "views/json_facts.h"

static void json_callback(struct buffer *out, struct json_codes *codes, const struct code *code) {
  if (!code)
    return;
  json_raw(out, "callback", json_code(codes, code)->function);
  json_place(out, codes, code);
  if (code->words)
    json_string(out, "meaning", code->words);
}

static void json_handle_details(struct buffer *out, const struct shown_handle *handle) {
  if (handle->flags & SEEN_FD)
    json_int(out, "fd", handle->fd);
  if (handle->text)
    json_string(out, handle->flags & SEEN_ADDRESS ? "address" : "path", handle->text);
  if (handle->peer)
    json_string(out, "peer", handle->peer);
  if (has_deadline(handle))
    json_int(out, "due_ms", handle->due_ms);
  if (handle->type == OBJECT_TIMER || handle->repeat_ms)
    json_uint(out, "repeat_ms", handle->repeat_ms);
  if (handle->type == OBJECT_TCP || handle->type == OBJECT_PIPE || handle->type == OBJECT_TTY ||
      handle->type == OBJECT_UDP)
    json_uint(out, "write_queue", handle->write_queue);
  if (handle->pid)
    json_int(out, "pid", handle->pid);
  if (handle->signal)
    json_int(out, "signal", handle->signal);
  json_flag(out, "listening", handle->flags & SEEN_LISTENING);
  json_flag(out, "reading", handle->flags & SEEN_READING);
  json_flag(out, "at_end", handle->flags & SEEN_AT_END);
}

static void json_handle(struct buffer *out, struct json_codes *codes,
                        const struct shown_handle *handle) {
  json_begin_object(out, NULL);
  json_word(out, "type", object_type_names[handle->type]);
  if (handle->number) {
    json_raw(out, "name", "\"");
    append_name(out, handle->type, handle->number, NULL);
    append(out, "\"");
  }
  json_boolean(out, "active", handle->state & SAVED_ACTIVE);
  json_boolean(out, "referenced", handle->state & SAVED_REF);
  json_boolean(out, "closing", handle->state & SAVED_CLOSING);
  json_flag(out, "internal", handle->flags & SEEN_INTERNAL);
  json_callback(out, codes, handle->callback);
  json_handle_details(out, handle);
  json_end_object(out);
}

static void json_thread(struct buffer *out, struct json_codes *codes,
                        const struct shown_thread *thread) {
  json_word(out, "thread_state",
            thread->flags & SEEN_STOPPED      ? "stopped"
            : thread->flags & STALL_COMPUTING ? "computing"
                                              : "waiting");
  json_callback(out, codes, thread->function);
  if (thread->object.length)
    json_buffer(out, "object", &thread->object);
}

static void json_frames(struct buffer *out, struct json_codes *codes, const struct stack *stack) {
  if (stack && stack->count)
    json_stack(out, codes, stack);
  else
    json_raw(out, "stack", "[]");
}

static void json_samples(struct buffer *out, struct json_codes *codes,
                         const struct shown_loop *loop) {
  json_begin_object(out, "sampled");
  json_uint(out, "samples", loop->samples);
  json_uint(out, "duration_ns", loop->sampled_ns);
  json_uint(out, "busy_ns",
            loop->activity_ns[ACTIVITY_WORKING] + loop->activity_ns[ACTIVITY_UNKNOWN]);
  json_uint(out, "waiting_ns", loop->activity_ns[ACTIVITY_WAITING]);
  json_uint(out, "outside_ns", loop->activity_ns[ACTIVITY_OUTSIDE]);
  json_uint(out, "cpu_ns", loop->cpu_ns);
  if (loop->flags & SEEN_ITERATIONS)
    json_uint(out, "iterations", loop->iterations);
  json_begin_object(out, "phases");
  for (enum step step = 0; step < STEP_NONE; step++)
    json_uint(out, step_name(step), loop->phase_ns[step]);
  json_end_object(out);
  json_begin_array(out, "functions");
  for (const struct function_share *share = loop->functions; share; share = share->hh.next) {
    json_begin_object(out, NULL);
    json_function(out, codes, share->function);
    json_uint(out, "ns", share->ns);
    json_end_object(out);
  }
  json_end_array(out);
  json_end_object(out);
}

static void json_loop(struct buffer *out, struct json_codes *codes, const struct shown_loop *loop,
                      bool all) {
  static const char *const states[] = {"outside", "waiting", "running", "unknown"};
  json_begin_object(out, NULL);
  json_string(out, "name", loop->name);
  if (loop->samples) {
    json_int(out, "tid", loop->thread.tid);
    json_thread(out, codes, &loop->thread);
    json_uint(out, "clock_age_ns", loop->age_ns);
  } else {
    json_null(out, "tid");
  }
  json_word(out, "state", states[loop->activity]);
  json_string(out, "phase",
              loop->samples && loop->step != STEP_NONE ? step_name(loop->step) : NULL);
  json_flag(out, "phase_inferred",
            loop->step != STEP_NONE && loop->thread.flags & SEEN_PHASE_INFERRED);
  if (loop->activity == ACTIVITY_WAITING)
    json_int(out, "timeout_ms", loop->timeout_ms);
  json_frames(out, codes, loop->thread.stack);
  json_uint(out, "requests", loop->requests);
  json_uint(out, "requests_queued", loop->queued);
  json_word(out, "handle_list",
            loop->flags & SEEN_BROKEN     ? "corrupt"
            : loop->flags & SEEN_CHANGING ? "changing"
                                          : "whole");
  json_begin_array(out, "handles");
  for (size_t i = 0; i < loop->handle_count; i++)
    if (all || !loop->handles[i].is_hidden)
      json_handle(out, codes, &loop->handles[i]);
  json_end_array(out);
  json_samples(out, codes, loop);
  json_end_object(out);
}

static void json_worker(struct buffer *out, struct json_codes *codes,
                        const struct shown_worker *worker) {
  json_begin_object(out, NULL);
  json_int(out, "tid", worker->thread.tid);
  json_boolean(out, "busy", worker->thread.flags & SEEN_BUSY);
  json_thread(out, codes, &worker->thread);
  if (worker->operation)
    json_word(out, "call", worker->operation);
  if (worker->path)
    json_string(out, "path", worker->path);
  json_frames(out, codes, worker->thread.stack);
  json_end_object(out);
}

void append_inspection_json(struct buffer *out, const struct inspection_view *view, bool all) {
  struct json_codes codes = {0};
  json_int(out, "pid", view->pid);
  json_buffer(out, "command", &view->command);
  json_raw(out, "libuv", view->version ? "\"" : "null");
  if (view->version) {
    append_version(out, view->version);
    append(out, "\"");
  }
  json_begin_array(out, "notices");
  for (size_t at = 0; at < view->notices.length; at += strlen(view->notices.data + at) + 1)
    json_string(out, NULL, view->notices.data + at);
  json_end_array(out);
  json_begin_array(out, "loops");
  for (const struct shown_loop *loop = view->loops; loop; loop = loop->hh.next)
    if (all || !loop->is_hidden)
      json_loop(out, &codes, loop, all);
  json_end_array(out);
  json_begin_array(out, "workers");
  for (size_t i = 0; i < view->worker_count; i++)
    json_worker(out, &codes, &view->workers[i]);
  json_end_array(out);
  json_codes_free(&codes);
}
