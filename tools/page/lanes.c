/* Chooses the threads that get a row of the timeline. The rest share one for each type. */
#include "page/parts.h"

/* A tid may be used again and a process may exec, so neither tells threads apart. */
uint64_t lane_key(const struct thread *thread, enum lane_type type) {
  const struct process *process = thread->process;
  if (type == LANE_QUEUE)
    return process->number;
  uint64_t program = mix_bytes(process->number, process->identity.data, process->identity.length);
  return mix(program, thread->number) | 1;
}

void lanes_offer(struct lane_choice *choice, const struct lane *lane) {
  struct lane extra = *lane, *others = &choice->others[lane->type];
  if (!(lane->type == LANE_LOOP ? KEEP_HIGHEST(choice->loops, &choice->loop_count, &extra)
                                : KEEP_HIGHEST(choice->workers, &choice->worker_count, &extra)))
    return;
  others->number++;
  others->busy += extra.busy;
  others->waiting += extra.waiting;
  others->iterations += extra.iterations;
}

static int by_position(const void *a, const void *b) {
  const struct lane *left = a, *right = b;
  if (left->process_number != right->process_number)
    return left->process_number < right->process_number ? -1 : 1;
  if (left->type != right->type)
    return left->type < right->type ? -1 : 1;
  return (left->number > right->number) - (left->number < right->number);
}

static int find_lane(const struct page *page, enum lane_type type, uint64_t key) {
  for (size_t i = 0; i < page->lane_count; i++)
    if (page->lanes[i].type == type && page->lanes[i].key == key)
      return (int)i;
  return -1;
}

static void add_queue_of(struct page *page, const struct lane *worker) {
  if (find_lane(page, LANE_QUEUE, worker->process_number) >= 0)
    return;
  struct lane *queue = &page->lanes[page->lane_count++];
  *queue = (struct lane){
      .key = worker->process_number, .type = LANE_QUEUE, .process_number = worker->process_number};
  if (worker->process_number > 1)
    snprintf(queue->name, sizeof queue->name, "process %d, pool queue", worker->pid);
  else
    snprintf(queue->name, sizeof queue->name, "pool queue");
}

static void add_others(struct page *page, const struct lane_choice *choice, enum lane_type type,
                       const char *noun) {
  if (!choice->others[type].number)
    return;
  struct buffer name = {0};
  struct lane *lane = &page->lanes[page->lane_count++];
  *lane = choice->others[type];
  lane->type = type;
  append_plural(&name, lane->number, noun);
  snprintf(lane->name, sizeof lane->name, "%s", buffer_text(&name));
  buffer_free(&name);
}

void lanes_settle(struct page *page, const struct lane_choice *choice) {
  for (size_t i = 0; i < choice->loop_count; i++)
    page->lanes[page->lane_count++] = choice->loops[i];
  for (size_t i = 0; i < choice->worker_count; i++) {
    page->lanes[page->lane_count++] = choice->workers[i];
    add_queue_of(page, &choice->workers[i]);
  }
  qsort(page->lanes, page->lane_count, sizeof *page->lanes, by_position);
  add_others(page, choice, LANE_LOOP, "other thread");
  add_others(page, choice, LANE_WORKER, "other pool worker");
}

int lane_of(const struct page *page, const struct thread *thread, enum lane_type type) {
  int own = find_lane(page, type, lane_key(thread, type));
  return own >= 0 ? own : find_lane(page, type, 0);
}
