/* The phrases that every view uses, so that all of them say a thing the same way.
 * Text from the program comes out escaped for a terminal. */
#pragma once

#include "model/model.h"

/* names.c */
void append_name(struct buffer *out, enum object_type type, uint64_t number, const char *label);
void append_object(struct buffer *out, const struct object *object);

/* words.c */
void append_version(struct buffer *out, unsigned version);
void append_error(struct buffer *out, int64_t error); /* EBUSY (resource busy or locked) */
void append_signal(struct buffer *out, int signal);
void append_command(struct buffer *out, const struct process *process);
void append_thread(struct buffer *out,
                   const struct thread *thread); /* with its process, if a child */

void append_function(struct buffer *out,
                     const struct code *code); /* in its runtime's words, if any */
void append_function_of(struct buffer *out, const struct code *code, enum object_type type);
void append_place(struct buffer *out, const struct code *code); /* idle.c:18, or the function */

/* What a task runs: "first", or "main, after the await". */
void append_task_function(struct buffer *out, enum task_kind kind, const struct code *function);

void append_arguments(struct buffer *out, enum argument_form form,
                      const struct call_arguments *arguments, struct text_slice path);

/* What a callback was told; nothing for a kind that has no status. */
void append_status(struct buffer *out, enum kind kind, int64_t status);

/* With `is_named`, the words follow the name of the handle that is the reason's cause. */
void append_reason(struct buffer *out, enum poll_reason reason, bool is_named);
bool reason_has_cause(enum poll_reason reason);
void append_poll_reason(struct buffer *out, const struct poll *poll);
void append_real_wait(struct buffer *out, int timeout_ms,
                      uint64_t ns); /* how long poll really took */
const char *reason_code(enum poll_reason reason);

void append_run_end(struct buffer *out, const struct run_span *run);

/* One sentence on why this object still holds its loop. */
void append_holder(struct buffer *out, const struct object *object);

/* What to do about the objects that stop a loop from closing. */
const char *closing_advice(const struct object *object);

/* "stat" for uv_fs_stat, "work" for uv_queue_work. */
const char *operation_name(enum api api);
