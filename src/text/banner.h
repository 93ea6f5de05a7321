/* Sentences about a whole process, or about what the recording lacks. */
#pragma once

#include "model/model.h"

void append_libuv_banner(struct buffer *out, const struct model *model,
                         const struct process *process);

/* Nothing for a plain, successful exit. */
void append_process_end(struct buffer *out, const struct process *process);

/* For EVENT_LOST and EVENT_NOTICE. */
void append_trouble(struct buffer *out, const struct event *event);

/* Why a uv_run of this process did not return. */
const char *unfinished_reason(const struct process *process);
