/* Unwinds a copied stack with libdw. */
#include "recorder/sample.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/auxv.h>

struct unwinding {
  const struct sample *sample;
  uint64_t addresses[STACK_MAX];
  size_t count;
  Dwfl *dwfl;
  uint64_t highest_read;  /* the end of the frames that have been unwound */
  uint64_t frame_pointer; /* as it was worked out, if the sample lacks it; or 0 */
};

static pid_t next_thread(Dwfl *dwfl, void *context, void **thread_context) {
  struct unwinding *unwinding = context;
  pid_t tid = *thread_context ? 0 : unwinding->sample->tid;
  *thread_context = context;
  return tid;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context) {
  struct unwinding *unwinding = context;
  const struct sample *sample = unwinding->sample;
  uint64_t offset = address - sample->registers[ARCH_STACK_POINTER];
  if (offset > sample->stack.length || sample->stack.length - offset < sizeof *word)
    return false;
  memcpy(word, sample->stack.data + offset, sizeof *word);
  unwinding->highest_read = MAX(unwinding->highest_read, address + sizeof *word);
  return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context) {
  const struct unwinding *unwinding = context;
  const struct sample *sample = unwinding->sample;
  dwfl_thread_state_register_pc(thread, sample->registers[ARCH_PROGRAM_COUNTER]);
  if (sample->has_all_registers)
    return dwfl_thread_state_registers(thread, 0, ARCH_REGISTER_COUNT, sample->registers);
  if (unwinding->frame_pointer)
    dwfl_thread_state_registers(thread, ARCH_FRAME_POINTER, 1, &unwinding->frame_pointer);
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
  struct unwinding *unwinding = context;
  Dwarf_Addr address;
  if (!dwfl_frame_pc(frame, &address, NULL))
    return DWARF_CB_ABORT;
  unwinding->addresses[unwinding->count++] = address;
  return unwinding->count < STACK_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void walk(struct unwinding *unwinding) {
  unwinding->count = 0;
  unwinding->highest_read = unwinding->sample->registers[ARCH_STACK_POINTER];
  dwfl_getthread_frames(unwinding->dwfl, unwinding->sample->tid, add_frame, unwinding);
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
static void recover_frame_pointer(struct unwinding *unwinding) {
  enum { RECORD_SIZE = 16, SEARCH_MAX = 256 << 10 };
  size_t count = unwinding->count;
  Dwarf_Addr address = unwinding->addresses[count - 1];
  Dwfl_Module *module = dwfl_addrmodule(unwinding->dwfl, address);
  if (!module || !needs_frame_pointer(module, address - (count > 1)))
    return;
  uint64_t start =
      roundup(unwinding->highest_read, RECORD_SIZE) + least_frame_size(module, address);
  Dwarf_Word returns_to;
  for (uint64_t at = start;
       at < start + SEARCH_MAX && read_word(NULL, at + sizeof at, &returns_to, unwinding);
       at += RECORD_SIZE) {
    if (!module_at(unwinding->dwfl, returns_to))
      continue;
    unwinding->frame_pointer = at;
    walk(unwinding);
    /* A pointer to data or to a function ends the walk, or leads out of every module. */
    if (unwinding->count > count + 2 && module_at(unwinding->dwfl, unwinding->addresses[count + 2]))
      return;
  }
  unwinding->count = count;
}

/* The vDSO is no file, but every process has the same one. Clocks are read there. */
static int find_elf(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                    char **file, Elf **elf) {
  if (*name == '/')
    return dwfl_linux_proc_find_elf(module, data, name, base, file, elf);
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
static void report_modules(Dwfl *dwfl, const struct buffer *maps) {
  enum { LARGEST_GAP = 64 << 20 };
  char *text = copy_text(maps->data, maps->length), *rest;
  const char *name = NULL;
  uint64_t low = 0, high = 0;
  for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
    uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
    uint64_t offset = strtoull(line + strlen(" rwxp "), &line, 16);
    const char *path = strchr(line, '/') ? strchr(line, '/') : strstr(line, "[vdso]");
    if (path && offset == 0 && !(name && start == high && strcmp(path, name) == 0)) {
      if (name)
        dwfl_report_module(dwfl, name, low, high);
      name = path;
      low = start;
      high = end;
    } else if (path && name && strcmp(path, name) == 0 && start - low - offset < LARGEST_GAP) {
      high = end;
    }
  }
  if (name)
    dwfl_report_module(dwfl, name, low, high);
  dwfl_report_end(dwfl, NULL, NULL);
  free(text);
}

size_t sample_unwind(const struct sample *sample, struct namer *namer,
                     uint64_t addresses[STACK_MAX]) {
  static const Dwfl_Callbacks finders = {find_elf, find_no_debug_file};
  static const Dwfl_Thread_Callbacks readers = {next_thread, NULL, read_word, set_registers};
  struct unwinding unwinding = {.sample = sample, .dwfl = dwfl_begin(&finders)};
  report_modules(unwinding.dwfl, &sample->maps);
  if (dwfl_attach_state(unwinding.dwfl, NULL, sample->pid, &readers, &unwinding))
    walk(&unwinding);
  if (!sample->has_all_registers && unwinding.count && unwinding.count < STACK_MAX - 2)
    recover_frame_pointer(&unwinding);

  for (size_t i = 0; i < unwinding.count; i++) {
    Dwarf_Addr start, end, bias;
    Dwfl_Module *module = dwfl_addrmodule(unwinding.dwfl, addresses[i] = unwinding.addresses[i]);
    const char *name = dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    if (module_at(unwinding.dwfl, addresses[i]) && dwfl_module_getelf(module, &bias))
      namer_add_module(namer, start, end, bias, name);
  }
  dwfl_end(unwinding.dwfl);
  return unwinding.count;
}
