/* Learns V8's layout from the integers that Node exports for debuggers. */
#include "runtimes/node/v8/heap.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OLDEST_V8 = 1103, NEWEST_V8 = 1499 }; /* Node 20 to 26 */
static const char BYTECODE_SIZES[] = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE";

#define FIELD(name) offsetof(struct v8_layout, name)

/* A name ends with the type of its field, which changes between versions. */
static const struct {
  size_t field;
  const char *start, *ends[3];
} constants[] = {
    {FIELD(function_shared), "class_JSFunction__shared__SharedFunctionInfo", {""}},
    {FIELD(shared_name),
     "class_SharedFunctionInfo__name_or_scope_info__",
     {"Object", "Tagged_Object_", "Tagged_NameOrScopeInfoT_"}},
    {FIELD(shared_script),
     "class_SharedFunctionInfo__script_",
     {"or_debug_info__HeapObject", "_HeapObject", "_Tagged_HeapObject_"}},
    {FIELD(scope_first_local), "scopeinfo_idx_first_vars", {""}},
    {FIELD(bytecode_data), "class_BytecodeArray__data__uintptr_t", {""}},
    {FIELD(inlining_literals), "DeoptimizationDataLiteralArrayIndex", {""}},
    {FIELD(inlining_positions), "DeoptimizationDataInliningPositionsIndex", {""}},
    {FIELD(inlining_function),
     "DeoptimizationData",
     {"SharedFunctionInfoIndex", "SharedFunctionInfoWrapperIndex",
      "WrappedSharedFunctionInfoIndex"}},
    {FIELD(entry_frame), "frametype_EntryFrame", {""}},
    {FIELD(regexp_frame), "frametype_IrregexpFrame", {""}},
    {FIELD(wasm_frame), "frametype_WasmFrame", {""}},
    {FIELD(type_bytecode), "type_BytecodeArray__BYTECODE_ARRAY_TYPE", {""}},
    {FIELD(type_code), "type_Code__CODE_TYPE", {""}},
    {FIELD(type_instructions), "type_InstructionStream__INSTRUCTION_STREAM_TYPE", {""}},
    {FIELD(type_number), "type_HeapNumber__HEAP_NUMBER_TYPE", {""}},
    {FIELD(type_oddball), "type_Oddball__ODDBALL_TYPE", {""}},
    {FIELD(type_scope), "type_ScopeInfo__SCOPE_INFO_TYPE", {""}},
    {FIELD(type_debug_info), "type_DebugInfo__DEBUG_INFO_TYPE", {""}},
    {FIELD(type_script), "type_Script__SCRIPT_TYPE", {""}},
    {FIELD(type_shared), "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", {""}},
    {FIELD(type_first_function), "type_JSBoundFunction__JS_BOUND_FUNCTION_TYPE", {""}},
};

static bool read_integer(const struct v8_symbols *symbols, const struct v8_memory *memory,
                         const char *name, int *value) {
  uint64_t address = symbols->find(symbols->context, name, NULL);
  return address && memory->read(memory->context, address, value, sizeof *value);
}

static bool load_constants(struct v8_layout *layout, const struct v8_symbols *symbols,
                           const struct v8_memory *memory) {
  for (size_t i = 0; i < COUNT_OF(constants); i++) {
    bool is_found = false;
    for (size_t k = 0; k < COUNT_OF(constants[i].ends) && constants[i].ends[k] && !is_found; k++) {
      char name[128];
      snprintf(name, sizeof name, "v8dbg_%s%s", constants[i].start, constants[i].ends[k]);
      is_found = read_integer(symbols, memory, name, (void *)((char *)layout + constants[i].field));
    }
    if (!is_found)
      return false;
  }
  return true;
}

static bool is_within(size_t file_size, uint64_t offset, uint64_t size) {
  return offset <= file_size && size <= file_size - offset;
}

/* The sizes of the first bytecodes, which are four prefixes and the debugger's breaks. */
static const uint8_t first_sizes[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6};

/* The table's rows are for operands of one, two and four bytes. So each size grows twice as much
 * from the second row to the third as from the first to the second. Returns 0 if it is no table. */
static size_t measure_sizes(const uint8_t *table, size_t room) {
  enum { FEWEST = 190, MOST = 256 };
  for (size_t count = FEWEST; count <= MOST && 3 * count <= room; count++) {
    const uint8_t *wide = table + count, *widest = wide + count;
    size_t i = 0;
    while (i < count && wide[i] >= table[i] && widest[i] - wide[i] == 2 * (wide[i] - table[i]))
      i++;
    if (i == count)
      return 3 * count;
  }
  return 0;
}

/* Returns the table's address before loading, or 0. */
static uint64_t search_constants(const uint8_t *file, size_t file_size, size_t *size) {
  const Elf64_Ehdr *header = (const void *)file;
  if (file_size < sizeof *header ||
      !is_within(file_size, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
    return 0;
  const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);
  for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
    if (section->sh_type != SHT_PROGBITS ||
        (section->sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) != SHF_ALLOC ||
        !is_within(file_size, section->sh_offset, section->sh_size))
      continue;
    const uint8_t *start = file + section->sh_offset, *end = start + section->sh_size;
    for (const uint8_t *at = start;
         (at = memmem(at, (size_t)(end - at), first_sizes, sizeof first_sizes)); at++)
      if ((*size = measure_sizes(at, (size_t)(end - at))))
        return section->sh_addr + (uint64_t)(at - start);
  }
  return 0;
}

/* From Node 24 the table is no longer exported, and a distribution strips the other symbols. So it
 * is known by what it holds. */
static uint64_t find_sizes_in_file(const struct v8_symbols *symbols, size_t *size) {
  struct stat status;
  int fd = open(symbols->path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return 0;
  uint8_t *file = fstat(fd, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
  close(fd);
  if (file == MAP_FAILED)
    return 0;
  uint64_t address = search_constants(file, (size_t)status.st_size, size);
  munmap(file, (size_t)status.st_size);
  return address ? address + symbols->bias : 0;
}

static void load_bytecode_sizes(struct v8_layout *layout, const struct v8_symbols *symbols,
                                const struct v8_memory *memory) {
  size_t size = 0;
  uint64_t address = symbols->find(symbols->context, BYTECODE_SIZES, &size);
  if (!address)
    address = find_sizes_in_file(symbols, &size);
  /* The file may have been replaced since it was loaded. */
  if (address && size <= sizeof layout->bytecode_sizes &&
      memory->read(memory->context, address, layout->bytecode_sizes, size) &&
      memcmp(layout->bytecode_sizes, first_sizes, sizeof first_sizes) == 0)
    layout->bytecode_count = (unsigned)size / 3;
}

bool v8_layout_load(struct v8_layout *layout, const struct v8_symbols *symbols,
                    const struct v8_memory *memory) {
  int major, minor, word, context_register, wrapper;
  *layout = (struct v8_layout){0};
  if (!read_integer(symbols, memory, "_ZN2v88internal7Version6major_E", &major) ||
      !read_integer(symbols, memory, "_ZN2v88internal7Version6minor_E", &minor) ||
      !read_integer(symbols, memory, "v8dbg_TaggedSize", &word) ||
      !read_integer(symbols, memory, "v8dbg_ContextRegister", &context_register) ||
      !load_constants(layout, symbols, memory))
    return false;
  layout->version = major * 100 + minor;
  /* Electron compresses pointers to four bytes. Frames are known as they are on x86-64, where the
   * context is in register 6. */
  if (layout->version < OLDEST_V8 || layout->version > NEWEST_V8 || word != 8 ||
      context_register != 6)
    return false;
  bool has_wrapper = read_integer(
      symbols, memory, "v8dbg_class_BytecodeArray__wrapper__Tagged_BytecodeWrapper_", &wrapper);
  layout->bytecode_positions = has_wrapper ? wrapper + 8 : 32;
  if (!read_integer(symbols, memory, "v8dbg_class_Code__instruction_start__Address",
                    &layout->code_start))
    layout->code_start = layout->version < 1104 ? 40 : 32;
  load_bytecode_sizes(layout, symbols, memory);
  return true;
}
