/* Checks that the memory which libuv holds stays where it is, and as it is. */
#include "findings/mistakes.h"

#include <ctype.h>

enum {
  FREED_IN_USE,
  LOCAL_IN_USE,
  OVERWRITTEN_IN_USE,
  MEMORY_TOO_SMALL,
  BUFFER_GONE,
  BUFFER_CHANGED,
  LOCAL_READ_BUFFER,
  BUFFER_GONE_EARLY
};

#define HELD_RULE \
  .statement = "a handle's memory is libuv's until its close callback, a request's until its " \
               "callback, and a loop's until uv_loop_close", \
  .source = "the introduction and uv_close, in \"uv_handle_t\""
#define BUFFER_RULE \
  .statement = "a request's buffers are not copied, and must stay as they are until its callback", \
  .source = "uv_write, in \"uv_stream_t\""
#define BUFFER_FIX \
  .fix = "Give each request bytes of its own on the heap, and free them in its callback."

static const struct rule rules[] = {
    [FREED_IN_USE] = {.code = "freed-in-use",
                      BREACH,
                      HELD_RULE,
                      .fix = "Call uv_close, and free it in the close callback."},
    [LOCAL_IN_USE] = {.code = "local-in-use",
                      BREACH,
                      HELD_RULE,
                      .fix = "Allocate it, or make it static or part of a struct that lives long "
                             "enough, and free it in its last callback."},
    [OVERWRITTEN_IN_USE] = {.code = "overwritten-in-use",
                            BREACH,
                            HELD_RULE,
                            .fix =
                                "Look for a memset, an assignment or an overflow that reaches it. "
                                "Clear a struct before its init, or after its last callback."},
    [MEMORY_TOO_SMALL] = {.code = "memory-too-small",
                          BREACH,
                          .statement = "the caller provides the memory of the whole struct",
                          .source = "uv_handle_size and uv_req_size",
                          .fix = "Check the sizeof in its allocation: it must be that of the "
                                 "struct, not of a pointer or of uv_handle_t."},
    [BUFFER_GONE] = {.code = "buffer-gone", BREACH, BUFFER_RULE, BUFFER_FIX},
    [BUFFER_CHANGED] = {.code = "buffer-changed",
                        .severity = SEVERITY_ERROR,
                        .rank = RANK_CAUSE,
                        BUFFER_RULE,
                        BUFFER_FIX},
    [LOCAL_READ_BUFFER] =
        {.code = "local-read-buffer",
         BREACH,
         .statement = "libuv reads into the buffer after the allocation callback has returned",
         .source = "uv_alloc_cb, in \"uv_handle_t\"",
         .fix = "Give a buffer that is static, is part of the connection's struct, or is allocated "
                "and then freed in the read callback."},
    [BUFFER_GONE_EARLY] = {.code = "buffer-gone-early",
                           .is_latent = true,
                           .severity = SEVERITY_WARNING,
                           BUFFER_RULE,
                           BUFFER_FIX},
};

static void append_subject(struct buffer *out, const struct hazard *hazard) {
  append(out, hazard->flags & HAZARD_OF_BUFFER ? "a buffer of " : "the memory of ");
  if (hazard->object)
    append_object(out, hazard->object);
  else
    append_safe(out, hazard->loop->name);
}

/* "The memory of timer#2 was freed", with no full stop. */
static void append_loss(struct buffer *out, const struct hazard *hazard) {
  static const char *const verbs[] = {[HAZARD_FREED] = " was freed",
                                      [HAZARD_REALLOCATED] = " was moved by realloc",
                                      [HAZARD_UNMAPPED] = " was unmapped",
                                      [HAZARD_RETURNED] = " was a local of "};
  size_t start = out->length;
  append_subject(out, hazard);
  out->data[start] = (char)toupper(out->data[start]);
  append(out, verbs[hazard->type]);
  if (hazard->type != HAZARD_RETURNED)
    return;
  append_safe(out, hazard->site ? hazard->site->function : "a function");
  append(out, ", which returned");
}

static const char *advice_for(const struct hazard *hazard) {
  if (!hazard->object)
    return "Keep the loop until its handles are closed and uv_loop_close has returned 0.";
  if (hazard->type == HAZARD_RETURNED)
    return NULL;
  if (hazard->type == HAZARD_REALLOCATED)
    return "Allocate each one by itself, and keep pointers to them in the array.";
  if (is_request(hazard->object->type))
    return "Free it in its callback. That comes even after uv_cancel, or after its handle is "
           "closed.";
  return hazard->object->closing ? "Free it in the close callback; if the struct has several "
                                   "handles, in the last of them."
                                 : NULL;
}

/* A worker uses a pool request, and then its loop, whether or not that loop is run. */
static bool is_used_by_pool(const struct hazard *hazard) {
  if (hazard->object)
    return is_pool_request(hazard->object->type) && !hazard->object->work.ended;
  for (const struct object *object = hazard->loop->objects; object; object = object->next)
    if (is_pool_request(object->type) && !object->work.ended)
      return true;
  return false;
}

static void check_gone(struct checker *checker, const struct event *event) {
  const struct hazard *hazard = event->hazard;
  const struct object *object = hazard->object;
  bool is_local = hazard->type == HAZARD_RETURNED,
       is_buffer = object && hazard->flags & HAZARD_OF_BUFFER;
  bool is_needed = !(hazard->flags & HAZARD_OF_SENT_BYTES) &&
                   !(object && object->handle && object->handle->closing);
  int rule = !is_buffer  ? is_local ? LOCAL_IN_USE : FREED_IN_USE
             : is_needed ? BUFFER_GONE
                         : BUFFER_GONE_EARLY;
  bool is_certain = is_used_by_pool(hazard) || (object && object->closing && !is_local);
  struct finding *finding =
      add_breach(checker, event,
                 (struct breach){&rules[rule], hazard->site, is_buffer ? NULL : advice_for(hazard),
                                 .object = object, .harms = is_certain ? NULL : hazard->loop,
                                 .is_note_if_harmless = object && !is_local});
  if (!finding)
    return;
  append_loss(&finding->message, hazard);
  append(&finding->message, rule == BUFFER_GONE_EARLY
                                ? " before that request's callback. libuv happened not to need the "
                                  "bytes again, but it will whenever the peer is slow to take them."
                                : " while libuv still held it.");
  if (object)
    add_history(finding, object);
  else
    add_related(finding, hazard->loop->created, "it was initialised");
  add_related(finding, is_local ? NULL : finding->site, "its memory was released");
}

/* No instruction is seen, only that the memory has changed by the end of a callback. */
static void check_overwritten(struct checker *checker, const struct event *event) {
  const struct hazard *hazard = event->hazard;
  const struct object *object = hazard->object;
  const struct callback_span *callback = hazard->site ? NULL : as_callback(event->thread->top);
  const struct code *function = callback ? callback->function : NULL;
  bool is_buffer = hazard->flags & HAZARD_OF_BUFFER;
  struct finding *finding = add_breach(
      checker, event,
      (struct breach){&rules[is_buffer ? BUFFER_CHANGED : OVERWRITTEN_IN_USE],
                      function && !is_buffer ? function : object->created, .object = object});
  if (!finding)
    return;
  append(&finding->message, is_buffer ? "The bytes of " : "The memory of ");
  append_object(&finding->message, object);
  append(&finding->message, is_buffer ? " were changed before libuv had sent them."
                                      : " was overwritten while libuv held it.");
  add_history(finding, object);
  add_related(finding, function, "it had changed when this callback returned");
  add_related(finding, hazard->site, "it had changed when this uv_run began");
}

static void add_local_read_buffer(struct checker *checker, const struct event *event) {
  const struct callback_span *callback = as_callback(event->thread->top);
  struct finding *finding =
      callback && callback->function
          ? add_breach(checker, event,
                       (struct breach){&rules[LOCAL_READ_BUFFER], callback->function})
          : NULL;
  if (!finding)
    return;
  append_function(&finding->message, callback->function);
  append(&finding->message, " gave ");
  append_object(&finding->message, callback->object);
  append(&finding->message, " a buffer on the stack, which was gone once it had returned.");
  add_history(finding, callback->object);
}

static void add_too_small(struct checker *checker, const struct event *event) {
  const struct hazard *hazard = event->hazard;
  struct finding *finding =
      add_breach(checker, event, (struct breach){&rules[MEMORY_TOO_SMALL], hazard->site});
  if (finding)
    append_format(&finding->message,
                  "libuv was given a heap block with room for %llu bytes, for a struct of %llu.",
                  (unsigned long long)hazard->value, (unsigned long long)hazard->other);
}

static void on_hazard(void *view, const struct event *event) {
  const struct hazard *hazard = event->hazard;
  bool is_held = hazard->object ? !hazard->object->ended : hazard->loop != NULL;
  if (hazard->type <= HAZARD_RETURNED && is_held)
    check_gone(view, event);
  else if (hazard->type == HAZARD_OVERWRITTEN && is_held && hazard->object)
    check_overwritten(view, event);
  else if (hazard->type == HAZARD_LOCAL_BUFFER)
    add_local_read_buffer(view, event);
  else if (hazard->type == HAZARD_TOO_SMALL)
    add_too_small(view, event);
}

static void on_call(void *view, const struct event *event) {
  struct checker *checker = view;
  const struct call_span *call = event->call;
  const struct object *handle =
      call->operands.handle && apis[call->api].role != ROLE_INIT ? handle_of(call) : NULL;
  if (!handle || is_intact(call, handle) || handle->ended || !handle->created ||
      checker->model->lost)
    return;
  struct finding *finding = add_breach(
      checker, event, (struct breach){&rules[OVERWRITTEN_IN_USE], call->site, .object = handle});
  if (!finding)
    return;
  append_call_on(&finding->message, call->api, handle);
  append(&finding->message, ", whose memory had been overwritten since its init.");
  append_unchecked_remark(&finding->message, event->thread->process);
  add_history(finding, handle);
}

const struct checks memory_checks = {
    RULES(rules), .handlers = {[EVENT_HAZARD] = on_hazard, [EVENT_CALL] = on_call}};
