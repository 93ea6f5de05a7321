/* Sentences about a whole process, or about what the recording lacks. */
#pragma once

#include "model/model.h"

void put_libuv_banner(struct buffer *out, const struct model *model, const struct process *process);

/* Nothing for a plain, successful exit. */
void put_process_end(struct buffer *out, const struct process *process);

/* For EVENT_LOST and EVENT_NOTICE. */
void put_trouble(struct buffer *out, const struct event *event);

/* Why a uv_run of this process did not return. */
const char *unfinished_reason(const struct process *process);
