/* The first reading: totals over the whole recording, for the overview and for choosing steps. */
#include "findings/findings.h"
#include "page/parts.h"
#include "recording/reader.h"
#include "text/banner.h"
#include "text/words.h"

enum { CALLBACKS_LISTED = 10, LOOPS_WITH_MOMENTS = 8 };

struct iteration {
  uint64_t worked; /* its time without poll's waits */
  uint64_t number, start, idle_before;
  bool is_lead;
  int pid, tid;
  struct longest {
    uint64_t start, duration;
    const struct code *function;
    enum object_type type;
  } callback;
};

struct callback_total {
  uint64_t key;
  const struct code *function;
  enum object_type type;
  uint64_t count, time, worst;
  UT_hash_handle hh;
};

struct thread_total {
  struct lane lane;
  struct iteration iteration; /* the current one of its outermost run */
  uint64_t in_runs;
  unsigned loop_number; /* of the first loop that it ran */
  bool has_several_loops;
  char loop_name[LABEL_MAX + 1];
};

struct survey {
  struct page *page;
  unsigned slot;
  struct lane_choice lanes;
  struct iteration slowest[SLOWEST_LISTED];
  size_t slowest_count;
  struct callback_total *callbacks;
  struct buffer words, ending;
};

static struct thread_total *total_of(const struct survey *survey, const struct event *event) {
  void **place = &VIEW_DATA(event->thread, survey->slot);
  return *place ? *place : (*place = NEW(struct thread_total));
}

static bool is_outermost(const struct event *event) {
  return !event->run->outer_run && is_in_shown_run(event->thread);
}

static void on_run(void *view, const struct event *event) {
  struct thread_total *total = total_of(view, event);
  const struct loop *loop = event->run->loop;
  if (!is_outermost(event))
    return;
  if (!total->loop_number) {
    total->loop_number = loop->number;
    memcpy(total->loop_name, loop->name, sizeof total->loop_name);
  }
  total->has_several_loops |= loop->number != total->loop_number;
}

static void on_run_end(void *view, const struct event *event) {
  struct thread_total *total = total_of(view, event);
  if (!is_outermost(event))
    return;
  total->in_runs += event->span->duration;
  total->lane.last_run_end = event->time;
}

static void on_poll(void *view, const struct event *event) {
  if (is_in_shown_run(event->thread))
    total_of(view, event)->lane.waiting += time_waited(&event->thread->poll);
}

/* So far, in poll or for the recorder. */
static uint64_t idle_time(const struct thread_total *total, const struct run_span *run) {
  return total->lane.waiting + run->span.paused;
}

static void on_iteration(void *view, const struct event *event) {
  struct survey *survey = view;
  struct thread_total *total = total_of(survey, event);
  survey->page->activity++;
  total->lane.iterations += !event->run->is_lead && is_in_shown_run(event->thread);
  if (!is_outermost(event))
    return;
  total->iteration = (struct iteration){.number = event->run->iteration,
                                        .start = event->time,
                                        .idle_before = idle_time(total, event->run),
                                        .is_lead = event->run->is_lead,
                                        .pid = event->thread->process->pid,
                                        .tid = event->thread->tid};
  total->lane.last_iteration = event->time;
  if (!total->lane.first_iteration)
    total->lane.first_iteration = event->time;
}

static void on_iteration_end(void *view, const struct event *event) {
  struct survey *survey = view;
  struct thread_total *total = total_of(survey, event);
  if (!is_outermost(event))
    return;
  struct iteration *iteration = &total->iteration;
  uint64_t elapsed = event->time - iteration->start;
  iteration->worked = elapsed - MIN(elapsed, idle_time(total, event->run) - iteration->idle_before);
  KEEP_HIGHEST(survey->slowest, &survey->slowest_count, iteration);
}

static void count_callback(struct survey *survey, const struct event *event,
                           const struct code *function, enum object_type type) {
  uint64_t time = own_time(event->span);
  struct longest *longest = &total_of(survey, event)->iteration.callback;
  /* A task that took most of a callback's time names the cause better than the callback does. */
  bool is_explained = longest->start >= event->span->start && longest->duration >= time / 2;
  if (time > longest->duration && !is_explained)
    *longest = (struct longest){event->span->start, time, function, type};
  struct callback_total *total;
  KEY_FIND_OR_ADD(survey->callbacks, (uint64_t)function->id << 8 | type, total);
  total->function = function;
  total->type = type;
  total->count++;
  total->time += time;
  total->worst = MAX(total->worst, time);
}

static void on_callback_end(void *view, const struct event *event) {
  struct survey *survey = view;
  const struct code *function = event->callback->function;
  survey->page->activity++;
  if (function && is_in_phase(event) && is_in_shown_run(event->thread))
    count_callback(survey, event, function,
                   function->serves_any_request ? event->callback->object->type : 0);
}

/* A runtime's callback stands for many of a script's functions, so its tasks say more. */
static void on_task_end(void *view, const struct event *event) {
  struct survey *survey = view;
  const struct code *function = event->task->task.function;
  survey->page->activity++;
  if (function)
    count_callback(survey, event, function, 0);
}

static void on_call_end(void *view, const struct event *event) {
  struct survey *survey = view;
  const struct runtime *runtime = event->thread->process->runtime;
  survey->page->activity += !runtime || !runtime->is_own_call(event->thread, event->call);
}

static void on_work_end(void *view, const struct event *event) {
  total_of(view, event)->lane.busy += event->span->duration;
}

static void on_delivery(void *view, const struct event *event) {
  const struct object *request = event->callback->object;
  if (!request->work.worker && !request->uring && !is_cancelled(event->callback->status))
    ((struct survey *)view)->page->is_work_unseen[request->type] = true;
}

static void on_output(void *view, const struct event *event) {
  total_of(view, event)->lane.last_output = event->time;
}

static void name_lane(struct thread_total *total, const struct thread *thread,
                      struct buffer *words) {
  append_thread(words, thread);
  if (total->loop_number && !thread->worker) {
    append(words, ": ");
    append_safe(words, total->loop_name);
    append(words, total->has_several_loops ? " and others" : "");
  }
  snprintf(total->lane.name, sizeof total->lane.name, "%s", buffer_text(words));
}

static void on_thread_end(void *view, const struct event *event) {
  struct survey *survey = view;
  const struct thread *thread = event->thread;
  struct thread_total *total = total_of(survey, event);
  struct lane *lane = &total->lane;
  bool is_first = thread->process->number == 1 && thread->number == 1;
  if (thread->worker || total->loop_number || (is_first && thread->process->uses_libuv)) {
    lane->type = thread->worker ? LANE_WORKER : LANE_LOOP;
    lane->key = lane_key(thread, lane->type);
    lane->pid = thread->process->pid;
    lane->tid = thread->tid;
    lane->process_number = thread->process->number;
    lane->number = thread->worker ? thread->worker : thread->number;
    if (!thread->worker)
      lane->busy = total->in_runs - MIN(total->in_runs, lane->waiting);
    lane->rank = is_first ? UINT64_MAX : lane->busy;
    name_lane(total, thread, buffer_clear(&survey->words));
    lanes_offer(&survey->lanes, lane);
  }
  free(total);
}

static void on_process_end(void *view, const struct event *event) {
  struct survey *survey = view;
  if (event->thread->process->number == 1)
    append_process_end(buffer_clear(&survey->ending), event->thread->process);
}

static void append_callback(struct survey *survey, const struct code *function,
                            enum object_type type) {
  struct buffer *out = &survey->page->data;
  append_function_of(buffer_clear(&survey->words), function, type);
  json_shortened(out, "name", &survey->words, TEXT_SHOWN);
  append_named_place(out, "place", survey->page, function);
}

static void append_slowest(struct survey *survey) {
  struct page *page = survey->page;
  struct buffer *out = &page->data;
  json_begin_array(out, "slowest");
  for (size_t i = 0; i < survey->slowest_count; i++) {
    const struct iteration *slow = &survey->slowest[i];
    bool has_cause = slow->callback.function && slow->callback.duration >= slow->worked / 10;
    uint64_t time = has_cause ? slow->callback.start : slow->start;
    add_moment(page, (struct moment){time, slow->pid, slow->tid, true});
    json_begin_object(out, NULL);
    json_uint(out, "number", slow->number + slow->is_lead);
    json_flag(out, "isLead", slow->is_lead);
    json_uint(out, "worked", slow->worked);
    json_uint(out, "time", page_time(page, time));
    json_int(out, "pid", slow->pid);
    json_int(out, "tid", slow->tid);
    if (has_cause) {
      json_begin_object(out, "callback");
      append_callback(survey, slow->callback.function, slow->callback.type);
      json_uint(out, "time", slow->callback.duration);
      json_end_object(out);
    }
    json_end_object(out);
  }
  json_end_array(out);
}

static int by_time(const struct callback_total *a, const struct callback_total *b) {
  return (a->time < b->time) - (a->time > b->time);
}

static void append_callbacks(struct survey *survey) {
  struct buffer *out = &survey->page->data;
  HASH_SORT(survey->callbacks, by_time);
  json_begin_array(out, "callbacks");
  const struct callback_total *total = survey->callbacks;
  for (int i = 0; total && i < CALLBACKS_LISTED; i++, total = total->hh.next) {
    json_begin_object(out, NULL);
    append_callback(survey, total->function, total->type);
    json_uint(out, "count", total->count);
    json_uint(out, "time", total->time);
    json_uint(out, "worst", total->worst);
    json_end_object(out);
  }
  json_end_array(out);
}

/* The busiest loops keep their beginnings and their ends. */
static void add_loop_moments(const struct survey *survey) {
  for (size_t i = 0; i < MIN(survey->lanes.loop_count, LOOPS_WITH_MOMENTS); i++) {
    const struct lane *lane = &survey->lanes.loops[i];
    uint64_t times[] = {lane->first_iteration, lane->last_iteration, lane->last_run_end,
                        lane->last_output};
    for (size_t j = 0; j < COUNT_OF(times); j++)
      if (times[j])
        add_moment(survey->page, (struct moment){times[j], lane->pid, lane->tid});
  }
}

void survey_read(struct page *page, const char *recording) {
  static const event_handler handlers[EVENT_COUNT] = {
      [EVENT_RUN] = on_run,
      [EVENT_RUN_END] = on_run_end,
      [EVENT_POLL] = on_poll,
      [EVENT_ITERATION] = on_iteration,
      [EVENT_ITERATION_END] = on_iteration_end,
      [EVENT_CALLBACK_END] = on_callback_end,
      [EVENT_CALL_END] = on_call_end,
      [EVENT_TASK_END] = on_task_end,
      [EVENT_WORK_END] = on_work_end,
      [EVENT_DELIVERY] = on_delivery,
      [EVENT_OUTPUT] = on_output,
      [EVENT_THREAD_END] = on_thread_end,
      [EVENT_PROCESS_END] = on_process_end,
  };
  struct model *model = model_new();
  struct findings *findings = findings_new(model, 0);
  struct survey *survey = NEW(struct survey);
  survey->page = page;
  survey->slot = model_add_view(model, handlers, survey);
  read_recording(recording, model, READ_WITH_PROGRESS);

  page->origin = model->origin;
  page->duration = since_origin(model, model->time);
  json_shortened(&page->data, "command", &model->command, TEXT_SHOWN);
  json_buffer(&page->data, "ending", &survey->ending);
  json_uint(&page->data, "duration", page->duration);
  json_uint(&page->data, "lost", model->lost);
  lanes_settle(page, &survey->lanes);
  append_page_findings(page, findings);
  append_slowest(survey);
  append_callbacks(survey);
  add_loop_moments(survey);
  sort_moments(page);

  TABLE_DESTROY(survey->callbacks, free);
  buffer_free(&survey->words);
  buffer_free(&survey->ending);
  free(survey);
  findings_free(findings);
  model_free(model);
}
