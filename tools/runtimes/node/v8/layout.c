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

/* The size is looked at first, so that the names, which are megabytes, stay on the disk. */
static const Elf64_Sym *find_sizes_in(const char *file, size_t size) {
  const Elf64_Ehdr *header = (const void *)file;
  if (size < sizeof *header ||
      !is_within(size, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
    return NULL;
  const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);
  for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
    if (table->sh_type != SHT_SYMTAB || table->sh_link >= header->e_shnum ||
        !is_within(size, table->sh_offset, table->sh_size))
      continue;
    const Elf64_Sym *symbol = (const void *)(file + table->sh_offset);
    for (size_t left = table->sh_size / sizeof *symbol; left--; symbol++) {
      uint64_t name = sections[table->sh_link].sh_offset + symbol->st_name;
      if (symbol->st_size / 3 > 190 && symbol->st_size / 3 <= 256 && symbol->st_size % 3 == 0 &&
          ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT &&
          is_within(size, name, sizeof BYTECODE_SIZES) &&
          memcmp(file + name, BYTECODE_SIZES, sizeof BYTECODE_SIZES) == 0)
        return symbol;
    }
  }
  return NULL;
}

/* From Node 24 the table is no longer exported, but the file's full symbol table has it. */
static uint64_t find_sizes_in_file(const struct v8_symbols *symbols, size_t *size) {
  struct stat status;
  int fd = open(symbols->path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return 0;
  char *file = fstat(fd, &status) == 0
                   ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                   : MAP_FAILED;
  close(fd);
  if (file == MAP_FAILED)
    return 0;
  const Elf64_Sym *symbol = find_sizes_in(file, (size_t)status.st_size);
  uint64_t address = symbol ? symbol->st_value + symbols->bias : 0;
  *size = symbol ? symbol->st_size : 0;
  munmap(file, (size_t)status.st_size);
  return address;
}

static void load_bytecode_sizes(struct v8_layout *layout, const struct v8_symbols *symbols,
                                const struct v8_memory *memory) {
  static const uint8_t prefixes[] = {1, 1, 1, 1}; /* in case the file has been replaced */
  size_t size = 0;
  uint64_t address = symbols->find(symbols->context, BYTECODE_SIZES, &size);
  if (!address)
    address = find_sizes_in_file(symbols, &size);
  if (address && size <= sizeof layout->bytecode_sizes &&
      memory->read(memory->context, address, layout->bytecode_sizes, size) &&
      memcmp(layout->bytecode_sizes, prefixes, sizeof prefixes) == 0)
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
