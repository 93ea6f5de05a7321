/* Unwinds a copied stack with libdw. */
#include "recorder/unwind.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/auxv.h>

struct unwinder {
  struct remote remote;
  Dwfl *dwfl;
  bool is_attached;

  /* Of the stack that is being unwound. */
  const struct sample *sample;
  struct stack_frame *frames;
  size_t count, capacity;
  uint64_t highest_read;  /* the end of the frames that have been unwound */
  uint64_t frame_pointer; /* as it was worked out, if the sample lacks it; or 0 */
};

static pid_t next_thread(Dwfl *dwfl, void *context, void **thread_context) {
  struct unwinder *unwinder = context;
  pid_t tid = *thread_context ? 0 : unwinder->sample->tid;
  *thread_context = context;
  return tid;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context) {
  enum { POPPED_MAX = 64 };
  struct unwinder *unwinder = context;
  const struct sample *sample = unwinder->sample;
  uint64_t offset = address - sample->registers[ARCH_STACK_POINTER];
  /* In a function's last instructions, its tables still place registers that it has popped on the
   * stack, below the part that was copied. Of those, unwinding needs the frame pointer. */
  if (sample->has_all_registers && -offset - 1 < POPPED_MAX) {
    *word = sample->registers[ARCH_FRAME_POINTER];
    return true;
  }
  if (offset > sample->stack.length || sample->stack.length - offset < sizeof *word)
    return false;
  memcpy(word, sample->stack.data + offset, sizeof *word);
  unwinder->highest_read = MAX(unwinder->highest_read, address + sizeof *word);
  return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context) {
  const struct unwinder *unwinder = context;
  const struct sample *sample = unwinder->sample;
  dwfl_thread_state_register_pc(thread, sample->registers[ARCH_PROGRAM_COUNTER]);
  if (sample->has_all_registers)
    return dwfl_thread_state_registers(thread, 0, ARCH_REGISTER_COUNT, sample->registers);
  if (unwinder->frame_pointer)
    dwfl_thread_state_registers(thread, ARCH_FRAME_POINTER, 1, &unwinder->frame_pointer);
  return dwfl_thread_state_registers(thread, ARCH_STACK_POINTER, 1,
                                     &sample->registers[ARCH_STACK_POINTER]) &&
         dwfl_thread_state_registers(thread, ARCH_PROGRAM_COUNTER, 1,
                                     &sample->registers[ARCH_PROGRAM_COUNTER]);
}

static const char *module_at(Dwfl *dwfl, uint64_t address) {
  Dwarf_Addr start, end;
  const char *name =
      dwfl_module_info(dwfl_addrmodule(dwfl, address), NULL, &start, &end, NULL, NULL, NULL, NULL);
  return name && address >= start && address < end ? name : NULL;
}

static int add_frame(Dwfl_Frame *frame, void *context) {
  struct unwinder *unwinder = context;
  Dwarf_Addr address;
  if (!dwfl_frame_pc(frame, &address, NULL))
    return DWARF_CB_ABORT;
  unwinder->frames[unwinder->count++] = (struct stack_frame){address, unwinder->highest_read};
  return unwinder->count < unwinder->capacity ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void walk(struct unwinder *unwinder) {
  unwinder->count = 0;
  unwinder->highest_read = unwinder->sample->registers[ARCH_STACK_POINTER];
  dwfl_getthread_frames(unwinder->dwfl, unwinder->sample->tid, add_frame, unwinder);
}

static bool needs_frame_pointer(Dwfl_Module *module, Dwarf_Addr address) {
  Dwarf_Addr bias;
  Dwarf_Frame *frame = NULL;
  Dwarf_Op *rule;
  size_t length;
  Dwarf_CFI *tables = dwfl_module_eh_cfi(module, &bias);
  bool needs = tables && dwarf_cfi_addrframe(tables, address - bias, &frame) == 0 &&
               dwarf_frame_cfa(frame, &rule, &length) == 0 && length == 1 &&
               rule->atom == DW_OP_bregx && rule->number == ARCH_FRAME_POINTER;
  free(frame);
  return needs;
}

static size_t least_frame_size(Dwfl_Module *module, Dwarf_Addr address) {
  Dwarf_Addr bias, offset = address;
  Elf_Data *code = elf_getdata(dwfl_module_address_section(module, &offset, &bias), NULL);
  return code && code->d_buf && offset <= code->d_size ? arch_least_frame_size(code->d_buf, offset)
                                                       : 0;
}

/* Of a thread that was not stopped, only the stack pointer and the address are known. So the walk
 * ends at the first function that needs its frame pointer, unless a callee has saved it. That
 * points to the function's frame record: the first pair of words above its locals of which the
 * second is a return address. Among the locals lie records of calls that have long returned. */
static void recover_frame_pointer(struct unwinder *unwinder) {
  enum { RECORD_SIZE = 16, SEARCH_MAX = 256 << 10 };
  size_t count = unwinder->count;
  Dwarf_Addr address = unwinder->frames[count - 1].address;
  Dwfl_Module *module = dwfl_addrmodule(unwinder->dwfl, address);
  if (!module || !needs_frame_pointer(module, address - (count > 1)))
    return;
  uint64_t start = roundup(unwinder->highest_read, RECORD_SIZE) + least_frame_size(module, address);
  Dwarf_Word returns_to;
  for (uint64_t at = start;
       at < start + SEARCH_MAX && read_word(NULL, at + sizeof at, &returns_to, unwinder);
       at += RECORD_SIZE) {
    if (!module_at(unwinder->dwfl, returns_to))
      continue;
    unwinder->frame_pointer = at;
    walk(unwinder);
    /* A pointer to data or to a function ends the walk, or leads out of every module. */
    if (unwinder->count > count + 2 &&
        module_at(unwinder->dwfl, unwinder->frames[count + 2].address))
      return;
  }
  unwinder->count = count;
}

/* The vDSO is no file, but every process has the same one. Clocks are read there. */
static int find_elf(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                    char **file, Elf **elf) {
  if (*name == '/') {
    char *path = remote_file_path(*data, base);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    free(path);
    return fd;
  }
  const Elf64_Ehdr *own = (const void *)getauxval(AT_SYSINFO_EHDR);
  size_t size = own->e_shoff + (size_t)own->e_shnum * own->e_shentsize;
  static char *copy;
  if (!copy)
    copy = copy_text((const char *)own, size);
  *elf = elf_memory(copy, size);
  return -1;
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word crc, char **found) {
  return -1;
}

/* libdw's own reader of maps joins all neighbouring mappings of a file, and V8 maps a part of its
 * executable a second time, far away. Here a module is a mapping of a file's start, and those that
 * follow it at about the distance of their offset. */
static void report_modules(Dwfl *dwfl, struct remote *remote) {
  enum { LARGEST_GAP = 64 << 20 };
  const struct remote_mapping *first = NULL;
  uint64_t high = 0;
  bool has_code = false; /* other files may be devices, which must not be opened */
  for (size_t i = 0; i <= remote->count; i++) {
    const struct remote_mapping *next = i < remote->count ? &remote->mappings[i] : NULL;
    if (next && *next->path != '/' && strcmp(next->path, "[vdso]") != 0)
      continue;
    bool is_same_file = next && first && strcmp(next->path, first->path) == 0;
    if (next && (next->offset || (is_same_file && next->start == high))) {
      if (is_same_file && next->start - first->start - next->offset < LARGEST_GAP) {
        high = next->end;
        has_code |= next->code != REMOTE_NO_CODE;
      }
      continue;
    }
    void **data;
    if (first && has_code &&
        dwfl_module_info(dwfl_report_module(dwfl, first->path, first->start, high), &data, NULL,
                         NULL, NULL, NULL, NULL, NULL))
      *data = remote;
    first = next;
    high = next ? next->end : 0;
    has_code = next && next->code;
  }
  dwfl_report_end(dwfl, NULL, NULL);
}

struct unwinder *unwinder_new(int pid, const struct buffer *maps) {
  static const Dwfl_Callbacks finders = {find_elf, find_no_debug_file};
  static const Dwfl_Thread_Callbacks readers = {next_thread, NULL, read_word, set_registers};
  struct unwinder *unwinder = NEW(struct unwinder);
  unwinder->dwfl = dwfl_begin(&finders);
  remote_open(&unwinder->remote, pid, maps);
  report_modules(unwinder->dwfl, &unwinder->remote);
  unwinder->is_attached = dwfl_attach_state(unwinder->dwfl, NULL, pid, &readers, unwinder);
  return unwinder;
}

void unwinder_free(struct unwinder *unwinder) {
  dwfl_end(unwinder->dwfl);
  remote_close(&unwinder->remote);
  free(unwinder);
}

size_t unwinder_walk(struct unwinder *unwinder, const struct sample *sample,
                     struct stack_frame *frames, size_t capacity) {
  unwinder->sample = sample;
  unwinder->frames = frames;
  unwinder->capacity = capacity;
  unwinder->count = unwinder->frame_pointer = 0;
  if (unwinder->is_attached)
    walk(unwinder);
  if (!sample->has_all_registers && unwinder->count && unwinder->count < capacity - 2)
    recover_frame_pointer(unwinder);
  return unwinder->count;
}

bool unwinder_find_module(struct unwinder *unwinder, uint64_t address,
                          struct unwound_module *module) {
  Dwfl_Module *found = dwfl_addrmodule(unwinder->dwfl, address);
  module->path =
      dwfl_module_info(found, NULL, &module->start, &module->end, NULL, NULL, NULL, NULL);
  return module_at(unwinder->dwfl, address) && dwfl_module_getelf(found, &module->bias);
}

size_t sample_unwind(const struct sample *sample, struct namer *namer,
                     uint64_t addresses[STACK_MAX]) {
  struct stack_frame frames[STACK_MAX];
  struct unwound_module module;
  struct unwinder *unwinder = unwinder_new(sample->pid, &sample->maps);
  size_t count = unwinder_walk(unwinder, sample, frames, STACK_MAX);
  for (size_t i = 0; i < count; i++)
    if (unwinder_find_module(unwinder, addresses[i] = frames[i].address, &module))
      namer_add_module(namer, module.start, module.end, module.bias, module.path);
  unwinder_free(unwinder);
  return count;
}
