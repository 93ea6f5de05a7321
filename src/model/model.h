/* The model: turns records into processes, loops, iterations, phases and objects, in one pass.
 * It holds only what is alive. Views read it, through a table of handlers. */
#pragma once

#include "model/events.h"
#include "model/runtime.h"

enum { STALL_NS = 50000000 };

struct model {
  uint64_t origin, time, stall_ns, lost;
  bool is_window; /* the recording keeps only its end */
  struct buffer command;
  struct code **codes;
  size_t code_count, code_capacity;
  unsigned process_count;
  struct process *processes;
  int pid, tid;          /* whose records come now */
  struct thread *thread; /* that thread, once it has been looked up */
  struct fork *forks;
  struct {
    struct thread *unfinished[2]; /* for each stream, who has begun a line and not ended it */
    struct waiting_text *waiting;
    bool is_late; /* these two describe the text that is being added */
    const struct print_origin *origin;
  } output;
  void *views[MODEL_VIEWS];
  unsigned slots_used;
  struct listener {
    event_handler handle;
    void *view;
    struct listener *next;
    unsigned skipped_roles; /* for the events of calls */
  } * listeners[EVENT_COUNT];
};

struct model *model_new(void);
void model_free(struct model *model);

void model_listen(struct model *model, const event_handler handlers[EVENT_COUNT], void *view);

/* Listens, and returns the view's slot for VIEW_DATA. More than MODEL_VIEWS is a fatal error.
 * A view that keeps data in objects must be added before the first record. */
unsigned model_add_view(struct model *model, const event_handler handlers[EVENT_COUNT], void *view);

#define ROLE_BIT(role) (1U << ROLE_##role)

/* Spares a view's handler of EVENT_CALL or EVENT_CALL_END all calls but those with these roles. */
void model_narrow_calls(struct model *model, enum event_type type, const void *view,
                        unsigned roles);

void model_remove_view(struct model *model, unsigned slot);

/* A `record_sink`. It copes with any sequence of records. */
void model_add_record(void *model, const struct record *record, const char *text);

/* Names the live object or loop at this address. Returns false if there is none. */
bool model_rename(struct model *model, int pid, uint64_t address, const char *name);

/* Ends whatever is still open, as of `time` if that is later than the last record. */
void model_finish(struct model *model, uint64_t time);

/* Writes the records from which another model could go on. */
void model_save(const struct model *model, struct record_sink sink);

/* Whether every call is among the records. The linked library can begin at any time. */
static inline bool saw_everything(const struct model *model) {
  return model->command.length && !model->lost;
}

static inline uint64_t since_origin(const struct model *model, uint64_t time) {
  return time - MIN(time, model->origin);
}
