/* Unwinds a copied stack with libdw. */
#include "recorder/sample.h"

#include <elfutils/libdwfl.h>
#include <sys/auxv.h>

struct unwinding {
  const struct sample *sample;
  uint64_t addresses[STACK_MAX];
  size_t count;
  Dwfl *dwfl;
};

static pid_t next_thread(Dwfl *dwfl, void *context, void **thread_context) {
  struct unwinding *unwinding = context;
  pid_t tid = *thread_context ? 0 : unwinding->sample->tid;
  *thread_context = context;
  return tid;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context) {
  const struct sample *sample = ((struct unwinding *)context)->sample;
  uint64_t offset = address - sample->registers[ARCH_STACK_POINTER];
  if (offset > sample->stack.length || sample->stack.length - offset < sizeof *word)
    return false;
  memcpy(word, sample->stack.data + offset, sizeof *word);
  return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context) {
  const struct unwinding *unwinding = context;
  const struct sample *sample = unwinding->sample;
  dwfl_thread_state_register_pc(thread, sample->registers[ARCH_PROGRAM_COUNTER]);
  if (sample->has_all_registers)
    return dwfl_thread_state_registers(thread, 0, ARCH_REGISTER_COUNT, sample->registers);
  /* Without the others, the walk ends at the first function that needs its frame pointer. */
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
    dwfl_getthread_frames(unwinding.dwfl, sample->tid, add_frame, &unwinding);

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
