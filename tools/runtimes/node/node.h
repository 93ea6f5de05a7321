/* Node.js. */
#pragma once

#include "runtimes/node/flag.h"
#include "runtimes/recorder.h"

extern const struct runtime node_runtime;

/* words.c */
void node_explain_code(struct code *code);

/* holders.c */
struct holder_words node_name_holding_task(enum task_kind kind);
struct holder_words node_name_holder(const struct object *object);
bool node_runs_tests(const struct process *process);

/* last_words.c */
bool node_read_last_words(struct last_words *words, struct text_slice line);

/* reader.c */
void *node_open_reader(const struct remote *remote);
void node_read_frames(void *reader, const struct remote *remote,
                      const struct stopped_thread *thread, struct record_sink sink,
                      struct script_frames *frames);

/* locate.c */
void node_locate(struct script_file *script, int line, int column, struct place *place);
void node_close_file(struct script_file *script);
