/* Has Node's V8 say where it puts each function's code, so that stacks can name JavaScript. */
#include "preload/preload.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The start of v8::JitCodeEvent, which is like this from V8 11 to 14 (Node 20 to 26). */
enum { OLDEST_V8 = 11, NEWEST_V8 = 14 };

struct code_event {
  enum { CODE_ADDED, CODE_MOVED } type;
  enum { BYTE_CODE, MACHINE_CODE } code_type;
  uintptr_t start;
  size_t size;
  void *script, *user_data, *wasm_source;
  union {
    const char *name;
    uintptr_t new_start;
  };
  size_t name_length;
};

static void *(*current_isolate)(void);
static void (*set_code_handler)(void *isolate, int options, void (*)(const struct code_event *));

static void on_code(const struct code_event *event) {
  enum { TEXT_MAX = 4096 };
  struct record record = {.type = RECORD_SCRIPT, .script = {event->start, event->size}};
  if (event->code_type != MACHINE_CODE || !(probe_sinks() & SINK_RING))
    return;
  if (event->type == CODE_ADDED) {
    record.length = (uint16_t)(event->name_length < TEXT_MAX ? event->name_length : TEXT_MAX);
    emit(NULL, &record, event->name);
  } else if (event->type == CODE_MOVED) {
    record.script.moved_to = event->new_start;
    emit(NULL, &record, NULL);
  }
}

bool is_node(void) {
  return dlsym(RTLD_DEFAULT, "node_module_register") != NULL;
}

void node_prepare(void) {
  void (*set_flags)(const char *) =
      (void (*)(const char *))dlsym(RTLD_DEFAULT, "_ZN2v82V818SetFlagsFromStringEPKc");
  const char *(*version)(void) =
      (const char *(*)(void))dlsym(RTLD_DEFAULT, "_ZN2v82V810GetVersionEv");
  long major = version ? strtol(version(), NULL, 10) : 0;
  if (!set_flags || major < OLDEST_V8 || major > NEWEST_V8) {
    emit_notice(
        "uvtrace does not know this Node's V8, so stacks will not name JavaScript functions");
    return;
  }
  current_isolate = (void *(*)(void))dlsym(RTLD_DEFAULT, "_ZN2v87Isolate13TryGetCurrentEv");
  set_code_handler = (__typeof__(set_code_handler))dlsym(
      RTLD_DEFAULT,
      "_ZN2v87Isolate22SetJitCodeEventHandlerENS_19JitCodeEventOptionsEPFvPKNS_12JitCodeEventEE");
  /* Otherwise all interpreted functions share one address. Unlike NODE_OPTIONS, this is out of
   * sight of the script and its children. */
  set_flags("--interpreted-frames-native-stack");
}

void node_watch_isolate(void) {
  static _Thread_local bool is_watched __attribute__((tls_model("initial-exec")));
  void *isolate = !is_watched && current_isolate && set_code_handler ? current_isolate() : NULL;
  if (isolate) {
    is_watched = true;
    set_code_handler(isolate, 0, on_code);
  }
}
