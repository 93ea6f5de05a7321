/* The handles of an inspected loop as text: those that keep it alive first, and like ones counted.
 */
#include "text/words.h"
#include "views/inspection.h"

enum { LISTED_MAX = 4, LINES_MAX = 24, STATE_COLUMN = 20, DETAILS_COLUMN = 36 };

struct group {
  uint64_t key;
  UT_hash_handle hh;
  size_t count;
  const struct shown_handle *listed[LISTED_MAX];
  int64_t soonest_ms, latest_ms;
  uint64_t write_queue;
};

static void add_to_group(struct group **groups, const struct shown_handle *handle) {
  struct group *group;
  uint64_t key = mix(mix(mix(mix(0, handle->type), handle->state), handle->flags),
                     handle->callback ? handle->callback->id : 0);
  KEY_FIND_OR_ADD(*groups, mix(mix(key, (uint64_t)handle->signal), (uint64_t)handle->poll_events),
                  group);
  group->soonest_ms = group->count ? MIN(group->soonest_ms, handle->due_ms) : handle->due_ms;
  group->latest_ms = group->count ? MAX(group->latest_ms, handle->due_ms) : handle->due_ms;
  group->write_queue += handle->write_queue;
  if (group->count < LISTED_MAX)
    group->listed[group->count] = handle;
  group->count++;
}

static const char *state_of(const struct shown_handle *handle) {
  if (handle->state & SAVED_CLOSING)
    return "closing";
  if (!(handle->state & SAVED_ACTIVE))
    return "inactive";
  return handle->state & SAVED_REF ? "active" : "unreferenced";
}

/* Begins the next item of a list that began at `start`. */
static struct buffer *item(struct buffer *out, size_t start) {
  append(out, out->length > start ? ", " : "");
  return out;
}

static void append_due(struct buffer *out, int64_t ms) {
  uint64_t size = ms < 0 ? -(uint64_t)ms : (uint64_t)ms;
  append(out, ms < 0 ? "" : "in ");
  append_duration(out, MIN(size, UINT64_MAX / 1000000) * 1000000);
  append(out, ms < 0 ? " ago" : "");
}

static void append_own_details(struct buffer *out, size_t start,
                               const struct shown_handle *handle) {
  if (has_deadline(handle)) {
    append(item(out, start), "due ");
    append_due(out, handle->due_ms);
  }
  if (handle->repeat_ms)
    append_format(item(out, start), "every %llu ms", (unsigned long long)handle->repeat_ms);
  if (handle->flags & SEEN_FD)
    append_format(item(out, start), "fd %d", handle->fd);
  if (handle->pid)
    append_format(item(out, start), "pid %d", handle->pid);
  if (handle->text)
    append_safe(item(out, start), handle->text);
  append(out, handle->peer ? " to " : "");
  append_safe(out, handle->peer ? handle->peer : "");
}

static void append_shared_details(struct buffer *out, size_t start,
                                  const struct shown_handle *handle, uint64_t write_queue) {
  if (handle->flags & (SEEN_LISTENING | SEEN_AT_END | SEEN_READING))
    append(item(out, start), handle->flags & SEEN_LISTENING ? "listening"
                             : handle->flags & SEEN_AT_END  ? "read to its end"
                                                            : "reading");
  if (handle->signal)
    append_signal(item(out, start), handle->signal);
  if (handle->poll_events)
    append_arguments(item(out, start), ARGUMENTS_POLL_EVENTS,
                     &(struct call_arguments){.poll_events = handle->poll_events},
                     (struct text_slice){0});
  if (write_queue) {
    append_plural(item(out, start), write_queue, "byte");
    append(out, " to write");
  }
  if (handle->flags & SEEN_INTERNAL) {
    append(item(out, start), "libuv's own");
  } else if (handle->callback) {
    append(out, out->length > start ? "; " : "");
    append_function(out, handle->callback);
    if (handle->callback->file && !handle->callback->words) {
      append(out, " (");
      append_place(out, handle->callback);
      append(out, ")");
    }
  }
}

/* With a `group`, the line stands for all of that. */
static void append_line(struct buffer *out, const struct shown_handle *handle,
                        const struct group *group) {
  size_t line = out->length;
  append(out, "    ");
  if (group) {
    append_count(out, group->count);
    append(out, " x ");
  }
  if (group || !handle->number)
    append(out, object_type_names[handle->type]);
  else
    append_name(out, handle->type, handle->number, NULL);
  pad_to(out, line, STATE_COLUMN);
  append(out, state_of(handle));
  pad_to(out, line, DETAILS_COLUMN);
  size_t start = out->length;
  if (!group) {
    append_own_details(out, start, handle);
  } else if (has_deadline(handle)) {
    append(out, "the first due ");
    append_due(out, group->soonest_ms);
    append(out, ", the last ");
    append_due(out, group->latest_ms);
  }
  append_shared_details(out, start, handle, group ? group->write_queue : handle->write_queue);
  while (out->data[out->length - 1] == ' ')
    out->length--;
  append(out, "\n");
}

static void append_section(struct buffer *out, const struct group *groups, bool holds, bool all) {
  size_t lines = 0, left_out = 0;
  for (const struct group *group = groups; group; group = group->hh.next) {
    if (holds_loop(group->listed[0]) != holds)
      continue;
    if (!lines)
      append(out, holds ? "  kept alive by\n" : "  other handles\n");
    size_t count = group->count > LISTED_MAX ? 1 : group->count;
    left_out += lines >= LINES_MAX && !all ? group->count : 0;
    for (size_t i = 0; i < count && !left_out; i++, lines++)
      append_line(out, group->listed[i], group->count > LISTED_MAX ? group : NULL);
  }
  if (left_out)
    append_format(out, "    and %zu more; --all has every kind\n", left_out);
}

void append_shown_handles(struct buffer *out, const struct shown_loop *loop, bool all) {
  struct group *groups = NULL;
  for (size_t i = 0; i < loop->handle_count; i++)
    if (all || !loop->handles[i].is_hidden)
      add_to_group(&groups, &loop->handles[i]);
  append_section(out, groups, true, all);
  append_section(out, groups, false, all);
  if (loop->flags & SEEN_BROKEN)
    append(out,
           "  Its list of handles is corrupt, so these are only those that could be reached.\n");
  if (loop->flags & SEEN_CHANGING)
    append(out,
           "  Its handles changed while they were read, so short-lived ones may be missing.\n");
  TABLE_DESTROY(groups, free);
}
