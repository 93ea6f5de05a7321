/* Reads the JavaScript stack of a stopped thread from outside its process. */
#include "runtimes/node/node.h"
#include "runtimes/node/v8/v8.h"

#include <uv.h>

struct reader {
  struct v8_layout layout;
  struct v8_reader v8;
  uint64_t salt;
};

static bool read_memory(void *remote, uint64_t address, void *into, size_t size) {
  return remote_read(remote, address, into, size);
}

static bool is_compiled_code(void *remote, uint64_t address) {
  return remote_code_at(remote, address) == REMOTE_GENERATED_CODE;
}

static bool is_native_code(void *remote, uint64_t address) {
  return remote_code_at(remote, address) == REMOTE_NATIVE_CODE;
}

static uint64_t find_symbol(void *module, const char *name, size_t *size) {
  return remote_find_symbol(module, name, size);
}

void *node_open_reader(const struct remote *remote) {
  struct remote_module module;
  if (!remote_find_module(remote, V8_MARK_SYMBOL, &module))
    return NULL;
  struct reader *reader = NEW(struct reader);
  char *path = remote_file_path(remote, module.start);
  bool is_known =
      v8_layout_load(&reader->layout, &(struct v8_symbols){find_symbol, &module, path, module.bias},
                     &(struct v8_memory){read_memory, NULL, (void *)remote});
  free(path);
  reader->v8.layout = &reader->layout;
  reader->v8.epoch = reader->salt = mix(uv_hrtime(), (uint64_t)remote->pid);
  if (is_known)
    return reader;
  free(reader);
  return NULL;
}

void node_read_frames(void *opened, const struct remote *remote,
                      const struct stopped_thread *thread, struct record_sink sink,
                      struct script_frames *frames) {
  struct reader *reader = opened;
  reader->v8.memory = (struct v8_memory){read_memory, is_compiled_code, (void *)remote};
  reader->v8.sink = sink;
  /* Each thread has its own isolate, which numbers its scripts from the start. */
  reader->v8.salt = mix(reader->salt, (uint64_t)thread->tid);
  struct v8_stack stack = {thread->stack->data, thread->stack_pointer,
                           thread->stack_pointer + thread->stack->length};
  frames->queue = v8_find_queue(&reader->v8, &stack, thread->frame_pointer, &frames->progress);
  /* Of a task in a queue, its own function is wanted too, and that is further out. */
  struct v8_frames found = {
      frames->addresses, 0, STACK_MAX - NATIVE_FRAMES_KEPT, .is_native_code = is_native_code,
      .stops_at_users = frames->ends_at_users && frames->queue == TASK_SCRIPT};
  frames->first_pc =
      v8_walk_stopped(&reader->v8, &stack, thread->pc, thread->frame_pointer, &found);
  frames->count = found.count;
}
