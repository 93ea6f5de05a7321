/* What a wrapper does before and after the real libuv function, in any circumstances. */
#include "probe/call.h"

#include "probe/host.h"

static void emit_call(struct row row, struct call *call, uintptr_t site) {
  struct record record; /* not cleared, since only this type's fields are read */
  record.type = RECORD_CALL;
  record.depth = call->depth;
  record.flags = (uint16_t)complete_call(row, call);
  record.length = 0;
  record.call = (struct call_fields)CALL_FIELDS(call, site);
  host_announce_code((const void *)(site & SITE_ADDRESS_MASK));
  host_announce_code((const void *)call->callback);
  if (call->address || call->text || call->bytes)
    emit_call_with_text(call, &record);
  else if (!host_write_directly(call->loop, RECORD_CALL, record.depth, record.flags, record.field))
    emit(call->loop, &record, NULL);
}

void call_begin(struct call *call, uintptr_t frame) {
  if (UNLIKELY(!atomic_load_explicit(&probe.resolved, memory_order_acquire)) && !resolve_libuv()) {
    call->by_user = false;
    return;
  }
  run_forget_abandoned(frame);
  call->by_user |= !this_thread.in_libuv && !host_knows_call_is_libuvs(call);
  if (UNLIKELY(!call->by_user))
    return;

  host_before_call(call);
  call->outer_in_libuv = this_thread.in_libuv;
  call->outer_active_run = this_thread.active_run;
  call->depth = this_thread.depth++;
  this_thread.active_run = NULL;
  this_thread.in_libuv = true;
  call->traced = probe_sinks() != 0;
  if (UNLIKELY(!call->traced))
    return;
  struct row row = row_of(call->api);
  uintptr_t site = site_of_call(host_find_caller(call->site, frame), row.api + 1);
  host_check_call(row, call, site, frame);
  emit_call(row, call, site);

  struct uv__work *work = is_pool_request(row.creates) && call->callback
                              ? pool_work_of(call->request, row.creates)
                              : NULL;
  if (work) {
    /* Cleared so that pool.c can tell when libuv has filled them in. */
    work->work = NULL;
    work->done = NULL;
    this_thread.submitting = call;
  }
}

static void emit_return(struct row row, const struct call *call, int result) {
  struct outcome_of_call outcome = find_outcome(row, call, result);
  if (this_thread.submitting == call) {
    this_thread.submitting = NULL;
    /* pool.c never saw this request being queued, so libuv gave it to io_uring. */
    if (result >= 0 && !pool_work_of(call->request, row.creates)->done)
      outcome.flags = RETURN_URING;
  }
  emit_fields(call->loop, RECORD_RETURN, call->depth, outcome.flags, outcome.fields);
}

void call_end(struct call *call, int result) {
  if (UNLIKELY(!call->by_user))
    return;
  struct row row = row_of(call->api);
  if (row.role == ROLE_LOOP_CLOSE && result == 0 && call->loop == probe.default_loop)
    probe.default_loop = NULL;
  if (LIKELY(call->traced))
    host_after_call(row, call, result);
  /* A hook may have subscribed while uv_run was running. */
  if (LIKELY(call->traced) || (row.role == ROLE_RUN && probe_sinks()))
    emit_return(row, call, result);
  this_thread.depth = call->depth;
  this_thread.in_libuv = call->outer_in_libuv;
  this_thread.active_run = call->outer_active_run;
}
