/* The phrases that every view uses, so that all of them say a thing the same way.
 * Text from the program comes out escaped for a terminal. */
#pragma once

#include "model/model.h"

void append_name(struct buffer *out, enum object_type type, uint64_t number, const char *label);
void append_object(struct buffer *out, const struct object *object);
void append_version(struct buffer *out, unsigned version);
void append_error(struct buffer *out, int64_t error); /* EBUSY (resource busy or locked) */
void append_signal(struct buffer *out, int signal);
void append_command(struct buffer *out, const struct process *process);
void append_thread(struct buffer *out,
                   const struct thread *thread); /* with its process, if a child */

void append_function(struct buffer *out, const struct code *code); /* with Node's words, if any */
void append_function_of(struct buffer *out, const struct code *code, enum object_type type);
void append_place(struct buffer *out, const struct code *code); /* idle.c:18, or the function */

/* The facts of a call, as its row in the table of functions words them. */
void append_detail(struct buffer *out, enum api api, uint64_t a, uint64_t b, const char *text,
                   size_t length);

/* What a callback was told; nothing for a kind that has no status. */
void append_status(struct buffer *out, enum kind kind, int64_t status);

/* With `is_named`, the words follow the name of the handle that is the reason's cause. */
void append_reason(struct buffer *out, enum poll_reason reason, bool is_named);
bool reason_has_cause(enum poll_reason reason);
void append_poll_reason(struct buffer *out, const struct poll *poll);
const char *reason_code(enum poll_reason reason);

void append_run_end(struct buffer *out, const struct span *run);

/* One sentence on why this object still holds its loop. */
void append_holder(struct buffer *out, const struct object *object);

/* What to do about the objects that stop a loop from closing. */
const char *closing_advice(const struct object *object);

/* "stat" for uv_fs_stat, "work" for uv_queue_work. */
const char *operation_name(enum api api);

/* The times of a pool request that has come back at `now`. */
struct work_times {
  bool is_split; /* a worker was seen to run it; otherwise `running` is the total */
  uint64_t queued, running, delivery;
};
struct work_times work_times(const struct object *request, uint64_t now);
