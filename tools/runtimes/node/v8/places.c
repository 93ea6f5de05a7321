/* Turns a position in a function into a name, a file, a line and a column. */
#include "runtimes/node/v8/heap.h"

#include "runtimes/node/flag.h"

enum { SCRIPT_SOURCE = 8, SCRIPT_NAME = 16, SCRIPT_LINE = 24, SCRIPT_COLUMN = 32, SCRIPT_ID = 64 };
enum { SCRIPT_SOURCE_URL = 112, SCRIPT_MAP_URL = 120, DEBUG_INFO_SCRIPT = 24 };
enum { NAME_MAX_BYTES = 256, MILESTONE_SPACING = 1 << 15 };

struct function {
  uint64_t name;
  int32_t start;
};

/* A function that has been compiled keeps its name in its ScopeInfo, after two slots for each
 * local. Then come the name that V8 inferred, and before V8 12.5 the function's position. */
static struct function read_scope(const struct v8_reader *reader, uint64_t scope) {
  enum { LOCAL_COUNT = 24, NAMES_INLINE_MAX = 75, POSITION = 32, SLOTS_BEFORE_POSITION = 3 };
  int first = reader->layout->scope_first_local;
  int64_t locals = small_integer(heap_field(reader, scope, LOCAL_COUNT));
  int64_t at = 8 + 8 * (first + locals + (locals < NAMES_INLINE_MAX ? locals : 1));
  uint64_t name = heap_field(reader, scope, at);
  struct function function = {0, small_integer(heap_field(reader, scope, POSITION))};
  /* The scope of a script or a module has no name, and may end here. */
  enum { FLAGS = 8, KIND_MASK = 15 };
  uint64_t flags = heap_field(reader, scope, FLAGS);
  unsigned kind = (unsigned)((uint32_t)flags ? flags : flags >> 32) & KIND_MASK;
  if (kind != (reader->layout->version >= 1209 ? 4 : 2))
    return (struct function){0};
  function.name = string_length(reader, name) ? name : heap_field(reader, scope, at + 16);
  if (first == SLOTS_BEFORE_POSITION)
    function.start = small_integer(heap_field(reader, scope, at + 24));
  return function;
}

static struct function read_function(const struct v8_reader *reader, uint64_t shared) {
  enum { UNCOMPILED_NAME = 8, UNCOMPILED_START = 16 };
  uint64_t name = heap_field(reader, shared, reader->layout->shared_name);
  if (heap_type(reader, name) == reader->layout->type_scope)
    return read_scope(reader, name);
  /* It has not run yet. */
  uint64_t data = heap_field(reader, shared, 8);
  if (!is_pointer(data))
    data = heap_field(reader, shared, 16);
  if (heap_type(reader, data) == reader->layout->type_bytecode)
    return (struct function){name};
  return (struct function){string_length(reader, name) ? name
                                                       : heap_field(reader, data, UNCOMPILED_NAME),
                           (int32_t)heap_field(reader, data, UNCOMPILED_START)};
}

bool function_is_named(const struct v8_reader *reader, uint64_t shared, const char *name) {
  char text[NAME_MAX_BYTES];
  uint32_t position = 0;
  uint64_t string = shared ? read_function(reader, shared).name : 0;
  return string_length(reader, string) == strlen(name) &&
         string_to_utf8(reader, string, &position, text, sizeof text) == strlen(name) &&
         memcmp(text, name, strlen(name)) == 0;
}

static uint64_t script_of(const struct v8_reader *reader, uint64_t shared) {
  uint64_t script = heap_field(reader, shared, reader->layout->shared_script);
  int type = heap_type(reader, script);
  if (type == reader->layout->type_debug_info) /* before V8 11.7, under a debugger or coverage */
    type = heap_type(reader, script = heap_field(reader, script, DEBUG_INFO_SCRIPT));
  return type == reader->layout->type_script ? script : 0;
}

/* Counts the lines from one milestone to `end`. */
static bool count_lines(const struct v8_reader *reader, uint64_t source, uint32_t at, uint32_t end,
                        struct v8_milestone *lines) {
  uint32_t length = string_length(reader, source);
  while (at < end) {
    uint16_t units[1024 + 1];
    uint32_t count = MIN(end - at, COUNT_OF(units) - 1);
    units[count] = 0;
    if (!string_read(reader, source, at, MIN(count + 1, length - at), units))
      return false;
    for (uint32_t i = 0; i < count; i++) {
      uint16_t c = units[i];
      if (c == '\n' || (c == '\r' && units[i + 1] != '\n') || c == 0x2028 || c == 0x2029) {
        lines->line++;
        lines->line_start = at + i + 1;
      }
    }
    at += count;
  }
  return true;
}

static struct v8_milestone *milestone_slot(struct v8_reader *reader, uint64_t script_key,
                                           uint32_t block) {
  return &reader->milestones[(script_key + block) % V8_MILESTONES_KEPT];
}

static void find_line(struct v8_reader *reader, uint64_t script, uint64_t script_key,
                      uint32_t offset, struct record *record) {
  uint64_t source = heap_field(reader, script, SCRIPT_SOURCE);
  if (offset > string_length(reader, source))
    return;
  uint32_t block = offset / MILESTONE_SPACING;
  while (block && milestone_slot(reader, script_key, block)->key != script_key + block)
    block--;
  struct v8_milestone lines =
      block ? *milestone_slot(reader, script_key, block) : (struct v8_milestone){0};
  for (uint32_t at = block * MILESTONE_SPACING; at < offset; at += MILESTONE_SPACING) {
    if (!count_lines(reader, source, at, MIN(offset, at + MILESTONE_SPACING), &lines))
      return;
    lines.key = script_key + ++block;
    if (at + MILESTONE_SPACING <= offset)
      *milestone_slot(reader, script_key, block) = lines;
  }
  int64_t line = lines.line + INT64_C(1) + small_integer(heap_field(reader, script, SCRIPT_LINE));
  int64_t column = offset - lines.line_start + INT64_C(1) +
                   (lines.line ? 0 : small_integer(heap_field(reader, script, SCRIPT_COLUMN)));
  record->script.line = (uint64_t)MAX(line, 0);
  record->script.column = (uint64_t)MAX(column, 0);
}

static uint64_t address_for(uint64_t key) {
  return SCRIPT_ADDRESS_BIT | (key & (SCRIPT_ADDRESS_BIT - 1 - V8_PLACE_OWNER));
}

static uint64_t *announced_slot(struct v8_reader *reader, uint64_t address) {
  return &reader->announced[address / 4 % V8_PLACES_KEPT];
}

static uint64_t find_announced(struct v8_reader *reader, uint64_t address) {
  uint64_t found = *announced_slot(reader, address);
  return found / 4 == address / 4 ? found : 0;
}

static uint64_t announce(struct v8_reader *reader, struct record *record, size_t length) {
  record->type = RECORD_SCRIPT;
  record->length = (uint16_t)length;
  reader->sink.add(reader->sink.context, record, reader->text);
  return *announced_slot(reader, record->script.address) = record->script.address;
}

static size_t copy_string(struct v8_reader *reader, uint64_t string, size_t room) {
  uint32_t position = 0;
  size_t length = string_to_utf8(reader, string, &position, reader->text, room - 1);
  reader->text[length] = '\0';
  return length;
}

static size_t copy_c_string(struct v8_reader *reader, const char *text) {
  size_t length = strnlen(text, sizeof reader->text - 1);
  *(char *)mempcpy(reader->text, text, length) = '\0';
  return length;
}

/* Sends the name of a script, which is in the reader's text. */
static uint64_t announce_name(struct v8_reader *reader, uint64_t key, size_t length) {
  unsigned owner = !is_script_of_program(reader->text)   ? 0
                   : strstr(reader->text, NODE_PACKAGES) ? V8_PLACE_PACKAGES
                                                         : V8_PLACE_USERS;
  struct record record = {.flags = SCRIPT_FILE,
                          .script = {.address = address_for(key) | owner, .runtime = PROCESS_NODE}};
  return announce(reader, &record, length);
}

/* Sends a script's name and the URL of its source map, which may be the whole map. */
static uint64_t announce_file(struct v8_reader *reader, uint64_t script, uint64_t key) {
  uint64_t address = find_announced(reader, address_for(key));
  if (address)
    return address;
  size_t length = copy_string(reader, heap_field(reader, script, SCRIPT_NAME), sizeof reader->text);
  if (!length)
    length =
        copy_string(reader, heap_field(reader, script, SCRIPT_SOURCE_URL), sizeof reader->text);
  struct record record = {.flags = SCRIPT_MAP,
                          .script.address = announce_name(reader, key, length)};
  /* A package is shown as it is installed. */
  uint64_t map =
      v8_place_is_users(record.script.address) ? heap_field(reader, script, SCRIPT_MAP_URL) : 0;
  for (uint32_t position = 0;
       (length = string_to_utf8(reader, map, &position, reader->text, sizeof reader->text));)
    announce(reader, &record, length);
  return record.script.address;
}

uint64_t place_of(struct v8_reader *reader, struct position position) {
  uint64_t script = script_of(reader, position.shared);
  if (!script)
    return 0;
  uint64_t script_key = mix(reader->salt, heap_field(reader, script, SCRIPT_ID) >> 32);
  struct function function = read_function(reader, position.shared);
  uint64_t address =
      address_for(mix(mix(script_key, (uint32_t)function.start), (uint32_t)position.offset));
  if (find_announced(reader, address))
    return find_announced(reader, address);

  uint64_t file = announce_file(reader, script, script_key);
  bool is_exact = position.offset != NO_POSITION;
  struct record record = {.flags = is_exact ? 0 : SCRIPT_FUNCTION_START,
                          .script = {.address = address | (file & V8_PLACE_OWNER), .file = file}};
  find_line(reader, script, script_key, (uint32_t)(is_exact ? position.offset : function.start),
            &record);
  size_t length = copy_string(reader, function.name, NAME_MAX_BYTES);
  if (!length)
    length = copy_c_string(reader, function.start ? "(anonymous)" : "(top level)");
  return announce(reader, &record, length);
}

static uint64_t mix_text(uint64_t key, const char *text) {
  while (*text)
    key = mix(key, (uint8_t)*text++);
  return mix(key, 0);
}

uint64_t v8_place_from_text(struct v8_reader *reader, const char *function, const char *file,
                            int line, int column) {
  uint64_t file_key = mix_text(reader->salt, file);
  uint64_t address =
      address_for(mix(mix_text(file_key, function), (uint64_t)line << 32 | (uint32_t)column));
  if (find_announced(reader, address))
    return find_announced(reader, address);
  uint64_t script = find_announced(reader, address_for(file_key));
  if (!script)
    script = announce_name(reader, file_key, copy_c_string(reader, file));
  struct record record = {
      .script = {address | (script & V8_PLACE_OWNER), script, (uint64_t)line, (uint64_t)column}};
  return announce(reader, &record, copy_c_string(reader, function));
}

uint64_t v8_place_of_function(struct v8_reader *reader, uint64_t function) {
  return place_of(reader, (struct position){heap_shared_of(reader, function), NO_POSITION});
}
