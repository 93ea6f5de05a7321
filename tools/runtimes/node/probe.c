/* Inside a Node process: adds JavaScript frames to the probe's stacks, and times garbage
 * collection.
 *
 * It sets no V8 flag and installs no code-event handler: either would break startup snapshots. */
#include "runtimes/node/probe.h"

#include "base/memory.h"
#include "runtimes/node/agent/agent.h"
#include "runtimes/node/flag.h"
#include "runtimes/node/v8/v8.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>

/* v8::GCType */
enum { V8_MARK_COMPACT = 4, V8_ALL_PAUSES = 7 };

typedef void gc_callback(void *isolate, int type, int flags);

static struct {
  void *(*current_isolate)(void);
  void (*code_range)(void *isolate, uintptr_t *start, size_t *size);
  void (*builtins_range)(void *isolate, uintptr_t *start, size_t *size);
  void (*add_prologue)(void *isolate, gc_callback *callback, int types);
  void (*add_epilogue)(void *isolate, gc_callback *callback, int types);
} v8;

static struct v8_layout layout;
static bool is_known;
static pthread_key_t release_key;

/* Each of Node's threads that runs JavaScript has an isolate of its own. */
struct isolate {
  void *address;
  uintptr_t code;
  size_t code_size;
  unsigned collections; /* in progress; objects cannot be read meanwhile */
  uint64_t collecting_since;
  struct v8_reader reader;
};

static THREAD_LOCAL struct isolate *isolate;

static bool read_directly(void *context, uint64_t address, void *into, size_t size) {
  memcpy(into, (const void *)address, size);
  return true;
}

static bool is_compiled_code(void *context, uint64_t address) {
  return address - isolate->code < isolate->code_size;
}

static void emit_script(void *context, const struct record *record, const char *text) {
  struct record copy = *record;
  emit(NULL, &copy, text);
}

static uint64_t find_symbol(void *context, const char *name, size_t *size) {
  void *address = dlsym(RTLD_DEFAULT, name);
  const ElfW(Sym) *symbol = NULL;
  Dl_info info;
  if (address && size && dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
    *size = symbol->st_size;
  return (uintptr_t)address;
}

static void before_collection(void *address, int type, int flags) {
  if (isolate && isolate->collections++ == 0)
    isolate->collecting_since = monotonic_ns();
}

static void after_collection(void *address, int type, int flags) {
  if (!isolate || !isolate->collections)
    return;
  isolate->reader.epoch += type == V8_MARK_COMPACT;
  if (--isolate->collections == 0 && probe_sinks() & SINK_RING)
    emit(NULL,
         &(struct record){.type = RECORD_GC,
                          .depth = this_thread.depth,
                          .flags = type == V8_MARK_COMPACT ? GC_MAJOR : 0,
                          .gc.ns = monotonic_ns() - isolate->collecting_since},
         NULL);
}

static void release_isolate(void *memory) {
  isolate = NULL;
  munmap(memory, sizeof *isolate);
}

static void watch_isolate(void *address) {
  if (!isolate) {
    void *memory =
        mmap(NULL, sizeof *isolate, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
      return;
    pthread_setspecific(release_key, isolate = memory);
  }
  isolate->address = address;
  isolate->reader.layout = &layout;
  isolate->reader.memory = (struct v8_memory){read_directly, is_compiled_code};
  isolate->reader.sink.add = emit_script;
  isolate->reader.epoch = isolate->reader.salt = mix(monotonic_ns(), (uintptr_t)address);
  v8.code_range(address, &isolate->code, &isolate->code_size);
  /* V8 may copy its builtins to the end of that range, to keep calls short. Twice their size
   * covers its rounding. */
  uintptr_t builtins;
  size_t builtins_size;
  v8.builtins_range(address, &builtins, &builtins_size);
  isolate->code_size -= MIN(isolate->code_size, 2 * builtins_size);
  if (preload_thread.writers[0].ring)
    preload_thread.writers[0].ring->runs_scripts = true;
  v8.add_prologue(address, before_collection, V8_ALL_PAUSES);
  v8.add_epilogue(address, after_collection, V8_ALL_PAUSES);
  agent_load(address);
}

static void after_setup(const struct call *call) {
  /* Node makes this handle on each of its threads, inside the isolate and before any script. */
  void *address = is_known && call->api == API_uv_check_init ? v8.current_isolate() : NULL;
  if (address && (!isolate || isolate->address != address))
    watch_isolate(address);
}

static void before_call(struct call *call) {
  if (!isolate)
    return;
  if (preload.session->has_tasks)
    tasks_before_call(call);
  origins_before_call(call);
  requests_before_call(call);
}

struct v8_reader *node_reader(void) {
  return isolate && !isolate->collections && isolate->address == v8.current_isolate()
             ? &isolate->reader
             : NULL;
}

static unsigned add_frames(const struct native_end *end, uint64_t addresses[STACK_MAX],
                           unsigned count) {
  struct v8_reader *reader = node_reader();
  struct v8_stack stack = {(const char *)end->stack_low, end->stack_low, end->stack_high};
  if (!reader || !v8_is_frame(reader, &stack, end->frame_pointer))
    return count;
  /* The last address so far is in V8's generated code, which has no name. */
  struct v8_frames frames = {addresses, count ? count - 1 : 0, STACK_MAX};
  v8_walk(reader, &stack, end->pc, end->frame_pointer, &frames);
  return frames.count;
}

uint64_t node_place_of_function(uint64_t object) {
  return node_reader() ? v8_place_of_function(&isolate->reader, object) : 0;
}

const void *node_address(void) {
  return (const void *)v8.current_isolate;
}

uint64_t node_place(const char *name, const char *file, int line, int column) {
  return isolate ? v8_place_from_text(&isolate->reader, name, file, line, column) : 0;
}

static bool is_here(void) {
  return dlsym(RTLD_DEFAULT, "node_module_register") != NULL;
}

#define FIND(member, name) (v8.member = (__typeof__(v8.member))dlsym(RTLD_DEFAULT, name))

static void start(void) {
  struct dl_find_object file;
  void *mark = dlsym(RTLD_DEFAULT, V8_MARK_SYMBOL);
  is_known =
      mark && _dl_find_object(mark, &file) == 0 &&
      v8_layout_load(&layout,
                     &(struct v8_symbols){find_symbol, NULL,
                                          *file.dlfo_link_map->l_name ? file.dlfo_link_map->l_name
                                                                      : "/proc/self/exe",
                                          file.dlfo_link_map->l_addr},
                     &(struct v8_memory){read_directly}) &&
      FIND(current_isolate, "_ZN2v87Isolate13TryGetCurrentEv") &&
      FIND(code_range, "_ZN2v87Isolate12GetCodeRangeEPPvPm") &&
      FIND(builtins_range, "_ZN2v87Isolate20GetEmbeddedCodeRangeEPPKvPm") &&
      FIND(add_prologue,
           "_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_") &&
      FIND(add_epilogue,
           "_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_") &&
      pthread_key_create(&release_key, release_isolate) == 0;
  if (!is_known)
    emit_notice("uvtrace does not know this Node's V8, so JavaScript's functions, lines, tasks "
                "and garbage collection are not shown");
}

const struct runtime_probe node_probe = {PROCESS_NODE, is_here,     start,
                                         before_call,  after_setup, add_frames};
