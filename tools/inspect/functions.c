/* Says which function a frame is in, and what part that plays in libuv.
 *
 * Unwind tables give each function's extent even in a stripped file. One that has no name is told
 * by the fields of uv_loop_t that its code reaches, whose offsets are the same in every version. */
#include "arch/outside.h"
#include "event/owners.h"
#include "event/thunk_table.h"
#include "inspect/internal.h"

#include <dwarf.h>

/* libuv's functions that matter here are small, and a large one holds any number by chance. */
enum { CODE_MAX = 8 << 10, RUN_MAX = 4 << 10, WORKER_MAX = 1 << 10, DATA_MAX = 1 << 20 };

struct code_file {
  uint64_t key; /* where it begins */
  UT_hash_handle hh;
  uint64_t index; /* its .eh_frame_hdr, from which `entries` count */
  struct index_entry {
    int32_t function, description;
  } * entries;
  size_t count;
  bool is_systems;
  struct thunk_table thunks; /* if it holds uvtrace's probe */
};

static void read_index(struct inspection *inspection, struct code_file *file) {
  enum { ENTRIES_MAX = 4 << 20 };
  struct remote_module module;
  struct {
    uint8_t version, pointer_form, count_form, entry_form;
    uint32_t pointer, count;
  } header;
  const struct remote_mapping *mapping = remote_mapping_at(&inspection->remote, file->key);
  if (!mapping || !remote_open_module(&inspection->remote, mapping, &module) ||
      !READ(inspection, module.unwind_index, header) || header.count > ENTRIES_MAX ||
      header.entry_form != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
    return;
  file->index = module.unwind_index;
  file->entries = allocate(header.count * sizeof *file->entries + 1);
  if (remote_read(&inspection->remote, file->index + sizeof header, file->entries,
                  header.count * sizeof *file->entries))
    file->count = header.count;
}

static void find_thunks(struct inspection *inspection, struct code_file *file, uint64_t end) {
  const struct remote_mapping *mapping;
  for (uint64_t at = file->key; at < end; at = mapping ? mapping->end : at + 4096) {
    mapping = remote_mapping_at(&inspection->remote, at);
    size_t size = mapping && !mapping->code ? MIN(mapping->end - at, DATA_MAX) : 0;
    char *data = allocate(size + 1);
    const char *found =
        size && remote_read(&inspection->remote, at, data, size)
            ? memmem(data, size - 2 * sizeof at, &(uint64_t){THUNK_TABLE_MARK}, sizeof at)
            : NULL;
    if (found)
      memcpy(&file->thunks, found, sizeof file->thunks);
    free(data);
  }
}

/* Also tells the namer of it. */
static struct code_file *file_at(struct inspection *inspection, uint64_t address) {
  struct unwound_module module;
  struct code_file *file;
  if (!unwinder_find_module(inspection->unwinder, address, &module))
    return NULL;
  KEY_FIND(inspection->files, module.start, file);
  if (file)
    return file;
  KEY_FIND_OR_ADD(inspection->files, module.start, file);
  char *readable = remote_file_path(&inspection->remote, module.start);
  const char *deleted = strstr(module.path, " (deleted)"), *name = basename(module.path);
  char *path =
      copy_text(module.path, deleted ? (size_t)(deleted - module.path) : strlen(module.path));
  namer_add_foreign_module(inspection->namer, module.start, module.end, module.bias, path,
                           readable);
  file->is_systems =
      *name == '[' || strncmp(name, "libc.so", 7) == 0 || strncmp(name, "ld-", 3) == 0;
  read_index(inspection, file);
  if (starts_with(name, "libuvtrace"))
    find_thunks(inspection, file, module.end);
  free(path);
  free(readable);
  return file;
}

static bool find_elsewhere(void *context, int pid, uint64_t address, struct place *place) {
  struct inspection *inspection = context;
  if (address & SCRIPT_ADDRESS_BIT)
    return scripts_find(&inspection->inspector->scripts, inspection->inspector->reader, address,
                        place);
  file_at(inspection, address);
  return false;
}

static void keep_name(void *context, const struct record *record, const char *text) {
  struct inspection *inspection = context;
  if (record->type == RECORD_NAME)
    *ITEM_AT(inspection->names, inspection->name_capacity, record->name.id) =
        (struct name){copy_text(text, strlen(text)), record->flags};
  inspection->sink.add(inspection->sink.context, record, text);
}

void functions_begin(struct inspection *inspection) {
  inspection->unwinder = unwinder_new(inspection->inspector->reader, &inspection->maps);
  inspection->namer = namer_new((struct record_sink){keep_name, inspection},
                                (struct namer_hooks){find_elsewhere, NULL, inspection});
  namer_select(inspection->namer, inspection->inspector->pid);
}

static void free_file(struct code_file *file) {
  free(file->entries);
  free(file);
}

void functions_free(struct inspection *inspection) {
  TABLE_DESTROY(inspection->functions, free);
  TABLE_DESTROY(inspection->files, free_file);
  for (size_t i = 0; i < inspection->name_capacity; i++)
    free(inspection->names[i].function);
  free(inspection->names);
  namer_free(inspection->namer);
  unwinder_free(inspection->unwinder);
}

uint32_t function_name(struct inspection *inspection, uint64_t address) {
  return namer_name(inspection->namer, address, inspection->time);
}

uint64_t callback_behind(struct inspection *inspection, uint64_t pointer) {
  if (!remote_code_at(&inspection->remote, pointer))
    return 0;
  const struct code_file *file = file_at(inspection, pointer);
  uint64_t offset = file && file->thunks.mark ? pointer - ADDRESS(file->thunks.thunks) : UINT64_MAX,
           slot;
  if (offset >= arch_thunk_offset(THUNK_COUNT))
    return pointer;
  size_t number = offset * THUNK_COUNT / arch_thunk_offset(THUNK_COUNT);
  while (arch_thunk_offset(number) < offset)
    number++;
  return READ(inspection, ADDRESS(file->thunks.slots) + number * sizeof slot, slot)
             ? slot & THUNK_ADDRESS_MASK
             : 0;
}

/* The compiler's copies of a function, such as uv__io_poll.part.0, count as that function. */
static bool is_named(const char *name, const char *wanted) {
  return name && starts_with(name, wanted) && strchr(". ", name[strlen(wanted)]);
}

static void classify_by_name(struct function *function, const char *name) {
  static const struct {
    const char *name;
    enum step step;
  } phases[] = {{"uv__run_timers", STEP_TIMERS},       {"uv__run_pending", STEP_PENDING},
                {"uv__stream_io", STEP_PENDING},       {"uv__udp_io", STEP_PENDING},
                {"uv__io_cb", STEP_PENDING},           {"uv__run_idle", STEP_IDLE},
                {"uv__run_prepare", STEP_PREPARE},     {"uv__io_poll", STEP_POLL},
                {"uv__run_check", STEP_CHECK},         {"uv__run_closing_handles", STEP_CLOSING},
                {"uv__finish_close", STEP_CLOSING},    {"uv__stream_destroy", STEP_CLOSING},
                {"uv__udp_finish_close", STEP_CLOSING}};
  for (size_t i = 0; i < COUNT_OF(phases); i++)
    if (is_named(name, phases[i].name))
      function->step = phases[i].step;
  function->is_run = is_named(name, "uv_run");
  function->is_idle_wait = is_named(name, "uv_cond_wait") || is_named(name, "uv_mutex_lock");
}

#define REACHES(field) arch_code_has_offset(code, size, offsetof(uv_loop_t, field))

static void classify_by_code(struct function *function, const uint8_t *code, size_t size) {
  function->is_run =
      size < RUN_MAX && REACHES(idle_handles) && REACHES(closing_handles) && REACHES(time);
  function->step = REACHES(signal_io_watcher) ? STEP_POLL
                   : REACHES(closing_handles) ? STEP_NONE
                   : REACHES(idle_handles)    ? STEP_IDLE
                   : REACHES(prepare_handles) ? STEP_PREPARE
                   : REACHES(check_handles)   ? STEP_CHECK
                   : REACHES(timer_heap)      ? STEP_TIMERS
                                              : STEP_NONE;
  function->is_step_inferred = true;
}

static void classify(struct inspection *inspection, struct function *function, size_t size) {
  uint8_t code[CODE_MAX];
  uint32_t id = function_name(inspection, function->key);
  const struct name *name = ITEM_AT(inspection->names, inspection->name_capacity, id);
  const char *text = name->function ? name->function : "";
  function->has_name = *text && !strstr(text, "+0x");
  function->is_probes = name->flags & NAME_UVTRACE;
  function->is_libuvs =
      name->flags & NAME_LIBUV || (function->has_name && inspection->is_built_in &&
                                   strncmp(text, "uv_", 3) == 0 && name->flags & NAME_INSTALLED);
  if (function->is_probes)
    return;
  if (function->has_name)
    classify_by_name(function, text);
  bool may_be_libuvs = function->is_libuvs || inspection->is_built_in;
  if (!may_be_libuvs || size > CODE_MAX ||
      !remote_read(&inspection->remote, function->key, code, size))
    return;
  if (!function->has_name)
    classify_by_code(function, code, size);
  function->is_worker = (!function->has_name || is_named(text, "worker")) && size < WORKER_MAX &&
                        REACHES(wq_mutex) && REACHES(wq_async);
}

const struct function *function_of_frame(struct inspection *inspection, const struct look *look,
                                         size_t frame) {
  static const struct function unknown = {.step = STEP_NONE};
  uint64_t address = look->frames[frame].address - (frame > 0);
  const struct code_file *file = file_at(inspection, address);
  size_t low = 0, high = file ? file->count : 0;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (file->entries[middle].function <= (int64_t)(address - file->index))
      low = middle + 1;
    else
      high = middle;
  }
  if (!low)
    return &unknown;
  const struct index_entry *entry = &file->entries[low - 1];
  struct function *function;
  uint64_t start = file->index + (uint64_t)(int64_t)entry->function;
  KEY_FIND(inspection->functions, start, function);
  if (function)
    return function;
  function = NEW(struct function);
  *function = (struct function){start, .module = file->key, .is_systems = file->is_systems,
                                .step = STEP_NONE};
  KEY_ADD(inspection->functions, function);
  if (!file->is_systems)
    classify(inspection, function,
             low < file->count ? (size_t)(entry[1].function - entry->function) : SIZE_MAX);
  return function;
}
