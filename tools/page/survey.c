/* The first reading: totals over the whole recording, for the overview and for choosing steps. */
#include "findings/findings.h"
#include "page/rankings.h"
#include "recording/reader.h"
#include "text/banner.h"
#include "text/words.h"

enum { LOOPS_WITH_MOMENTS = 8 };

struct thread_total {
  struct lane lane;
  struct iteration iteration; /* the current one of its outermost run */
  uint64_t idle_before;       /* its idle_time when that began */
  uint64_t in_runs;           /* and in the tasks that come before or after them */
  unsigned loop_number;       /* of the first loop that it ran */
  bool has_several_loops;
  char loop_name[LABEL_MAX + 1];
};

struct survey {
  struct page *page;
  unsigned slot;
  struct lane_choice lanes;
  struct rankings rankings;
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
                                        .is_lead = event->run->is_lead,
                                        .pid = event->thread->process->pid,
                                        .tid = event->thread->tid};
  total->idle_before = idle_time(total, event->run);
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
  iteration->worked = elapsed - MIN(elapsed, idle_time(total, event->run) - total->idle_before);
  KEEP_HIGHEST(survey->rankings.slowest, &survey->rankings.slowest_count, iteration);
}

static void on_callback_end(void *view, const struct event *event) {
  struct survey *survey = view;
  const struct code *function = event->callback->function;
  survey->page->activity++;
  if (function && is_in_phase(event) && is_in_shown_run(event->thread))
    rank_callback(&survey->rankings, &total_of(survey, event)->iteration, event->span, function,
                  function->serves_any_request ? event->callback->object->type : 0);
}

/* A runtime's callback stands for many of a script's functions, so its tasks say more. */
static void on_task_end(void *view, const struct event *event) {
  struct survey *survey = view;
  const struct code *function = event->task->task.function;
  survey->page->activity++;
  if (!event->span->parent)
    total_of(survey, event)->in_runs += own_time(event->span);
  if (function)
    rank_callback(&survey->rankings, &total_of(survey, event)->iteration, event->span, function, 0);
}

static void on_task_change(void *view, const struct event *event) {
  enum task_kind kind = event->scheduled->kind;
  ((struct survey *)view)->page->has_all_queues |= !is_timer_task(kind) && !never_runs(kind);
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
      [EVENT_TASK_CHANGE] = on_task_change,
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
  rankings_finish(&survey->rankings, page);
  add_loop_moments(survey);
  sort_moments(page);

  buffer_free(&survey->words);
  buffer_free(&survey->ending);
  free(survey);
  findings_free(findings);
  model_free(model);
}
