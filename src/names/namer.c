/* Replaces the code addresses in records with ids, and sends a NAME record ahead of each new id. */
#include "names/namer.h"

#include "event/api.h"
#include "event/hazard.h"
#include "event/owners.h"
#include "names/owner.h"
#include "names/spaces.h"

/* The instruction that a thread was stopped at. An address with no tag is that of a function. */
#define RUNNING_ADDRESS (UINT64_C(1) << 62)

struct namer *namer_new(struct record_sink sink, struct namer_hooks hooks) {
  struct namer *namer = NEW(struct namer);
  namer->sink = sink;
  namer->hooks = hooks;
  return namer;
}

void namer_free(struct namer *namer) {
  spaces_free(namer);
  TABLE_DESTROY(namer->elsewhere, free);
  for (size_t i = 0; i < INLINED_MAX; i++) {
    buffer_free(&namer->places.at[i].function);
    buffer_free(&namer->places.at[i].file);
    buffer_free(&namer->places.at[i].package);
  }
  buffer_free(&namer->places.compiled_file);
  buffer_free(&namer->text);
  free(namer);
}

/* Where the source was built, or else beside the binary, as the installed examples have it. */
static char *find_source(const char *file, const char *module) {
  char *found = *file == '/' ? realpath(file, NULL) : NULL;
  if (!found && *file && strchr(module, '/')) {
    char *beside =
        format_text("%.*s/%s", (int)(strrchr(module, '/') - module), module, basename(file));
    found = realpath(beside, NULL);
    free(beside);
  }
  return found;
}

/* Returns the NAME flags that say whose code a place is. `file` is NULL for generated code. */
static unsigned find_owner(struct namer *namer, const struct file *file, struct place *place,
                           const char *source) {
  if (!file)
    return NAME_INSTALLED;
  if (binary_kind(file->binary) == BINARY_UVTRACE)
    return NAME_INSTALLED | NAME_UVTRACE;
  if (namer->places.is_libuvs)
    return NAME_INSTALLED | NAME_LIBUV;
  if (!source && (file->is_installed || binary_kind(file->binary) == BINARY_LIBC ||
                  namer->recent.space->has_runtime))
    return NAME_INSTALLED;
  char *compiled_file = realpath(buffer_text(&namer->places.compiled_file), NULL);
  bool is_installed = is_installed_source(buffer_text(&place->function),
                                          source ? source : buffer_text(&place->file),
                                          source ? compiled_file : NULL);
  free(compiled_file);
  return is_installed ? NAME_INSTALLED : 0;
}

/* Returns whether the place is the user's. */
static bool add_name(struct namer *namer, const struct file *file, struct place *place,
                     unsigned flags, uint64_t time) {
  const char *module = file ? file->path : buffer_text(&place->package);
  char *source = find_source(buffer_text(&place->file), file ? module : "");
  const char *shown = source ? source : place->file.data;
  flags |= flags & NAME_SCRIPT ? 0 : find_owner(namer, file, place, source);
  flags |= place->is_function_start ? NAME_LINE_INFERRED : 0;
  append_format(buffer_clear(&namer->text), "%.1024s%c%.4096s%c%.4096s",
                buffer_text(&place->function), 0, shown, 0, module);
  struct record record = {.type = RECORD_NAME,
                          .flags = (uint16_t)flags,
                          .length = (uint16_t)namer->text.length,
                          .time = time,
                          .name = {++namer->last_id, (uint64_t)place->line}};
  namer->sink.add(namer->sink.context, &record, namer->text.data);
  if (source && !(flags & NAME_INSTALLED) && namer->hooks.on_source)
    namer->hooks.on_source(namer->hooks.context, source);
  free(source);
  return !(flags & NAME_INSTALLED);
}

static const struct known *add_names(struct namer *namer, struct file *file, uint64_t key,
                                     unsigned flags, uint64_t time) {
  struct known *known = NEW(struct known), **table = file ? &file->known : &namer->elsewhere;
  *known =
      (struct known){key, .first_id = namer->last_id + 1, .count = (uint32_t)namer->places.count};
  for (size_t i = 0; i < known->count; i++)
    known->users |= (uint64_t)add_name(namer, file, &namer->places.at[i], flags, time) << i;
  KEY_ADD(*table, known);
  return known;
}

/* operator delete ends in a jump to free. */
static uint64_t find_tail_call(struct binary *binary, uint64_t function, uint64_t callee) {
  static const char *const others[] = {"free", "munmap", "close", "dup2"};
  _Static_assert(COUNT_OF(others) == TAIL_END - TAIL_FREE, "in the order of TAIL_*");
  const char *name = callee <= API_COUNT                        ? apis[callee - 1].name
                     : callee >= TAIL_FREE && callee < TAIL_END ? others[callee - TAIL_FREE]
                                                                : "";
  uint64_t jump = binary_find_tail_call(binary, function, name);
  return jump || callee != TAIL_FREE ? jump
                                     : binary_find_tail_call(binary, function, "operator delete");
}

static const struct known *name_in_module(struct namer *namer, const struct module *module,
                                          uint64_t tagged, uint64_t time) {
  struct file *file = module->file;
  uint64_t key = tagged - module->bias;
  struct known *known;
  KEY_FIND(file->known, key, known);
  if (known)
    return known;

  uint64_t offset = key & SITE_ADDRESS_MASK, tags = key & (RETURN_ADDRESS | RUNNING_ADDRESS);
  uint64_t tail = (key - tags) >> SITE_TAIL_SHIFT;
  uint64_t jump = file->binary && tail ? find_tail_call(file->binary, offset, tail) : 0;
  if (file->binary)
    binary_find(file->binary, jump ? jump : offset - (!tail && tags == RETURN_ADDRESS),
                tail ? !jump : !tags, &namer->places);
  struct buffer *outermost = &namer->places.at[namer->places.count - 1].function;
  if (!outermost->length)
    append_format(outermost, "%s+0x%llx", basename(file->path), (unsigned long long)offset);
  return add_names(namer, file, key, tail && !jump ? NAME_LINE_INFERRED : 0, time);
}

/* Many addresses stand for one line of a script, so it is known by its text. */
static const struct known *name_elsewhere(struct namer *namer, bool is_script, uint64_t time) {
  struct place *place = &namer->places.at[0];
  if (!is_script)
    append(&place->function, "(generated code)");
  unsigned flags = !is_script ? 0
                              : NAME_SCRIPT | (place->is_installed ? NAME_INSTALLED : 0) |
                                    (place->is_function_start ? NAME_LINE_INFERRED : 0);
  uint64_t key = mix_bytes(
      mix_bytes(mix(mix(0, flags), (uint64_t)place->line), place->file.data, place->file.length),
      place->function.data, place->function.length);
  struct known *known;
  KEY_FIND(namer->elsewhere, key, known);
  return known ? known : add_names(namer, NULL, key, flags, time);
}

static struct place *clear_places(struct places *places) {
  places->count = 1;
  places->is_libuvs = false;
  places->compiled_file.length = places->at[0].function.length = places->at[0].file.length = 0;
  places->at[0].package.length = 0;
  places->at[0].line = 0;
  places->at[0].is_function_start = false;
  return &places->at[0];
}

static uint32_t id_of(const struct known *known) {
  return known->first_id + (known->users ? (uint32_t)__builtin_ctzll(known->users) : 0);
}

/* The function whose frame it is, since an inlined one has none of its own. */
static uint32_t outermost_id_of(const struct known *known) {
  return known->first_id + (known->users ? 63 - (uint32_t)__builtin_clzll(known->users) : 0);
}

static const struct known *names_of(struct namer *namer, uint64_t tagged, uint64_t time) {
  static const struct known nothing = {.count = 1};
  uint64_t address = tagged & SITE_ADDRESS_MASK;
  if (!address)
    return &nothing;
  struct recent_name *own = &namer->recent.at[recent_place_of(tagged)];
  struct recent_name *neighbour = &namer->recent.at[recent_place_of(tagged) ^ 1];
  if (own->address == tagged && own->space == namer->recent.space)
    return own->known;
  if (neighbour->address == tagged && neighbour->space == namer->recent.space)
    return neighbour->known;

  struct place *place = clear_places(&namer->places);
  const struct module *module = space_find_module(namer->recent.space, address);
  bool is_script =
      !module && namer->hooks.find_elsewhere(namer->hooks.context, (int)namer->recent.space->key,
                                             address, place);
  if (!module && !is_script && !(module = space_find_module(namer->recent.space, address)))
    return name_elsewhere(namer, false, time);
  const struct known *known =
      is_script ? name_elsewhere(namer, true, time) : name_in_module(namer, module, tagged, time);
  if (own->address)
    *neighbour = *own;
  *own = (struct recent_name){tagged, namer->recent.space, known, id_of(known)};
  return known;
}

uint32_t namer_name(struct namer *namer, uint64_t address, uint64_t time) {
  return id_of(names_of(namer, address, time));
}

static __attribute__((noinline)) void name_stack(struct namer *namer, struct record *record,
                                                 const char *text) {
  uint32_t ids[STACK_MAX];
  size_t count = 0;
  for (size_t i = 0; i < record->length / sizeof(uint64_t) && count < STACK_MAX; i++) {
    uint64_t address;
    memcpy(&address, text + i * sizeof address, sizeof address);
    bool is_running_here =
        i == 0 && (record->type == RECORD_STALL || record->type == RECORD_SNAPSHOT);
    const struct known *known = names_of(
        namer, address | (is_running_here ? RUNNING_ADDRESS : RETURN_ADDRESS), record->time);
    /* A library's inlined frames must not crowd the user's out. */
    for (uint32_t j = 0; j < known->count && count < STACK_MAX; j++)
      if (count < STACK_MAX / 2 || known->users >> j & 1 || j + 1 == known->count)
        ids[count++] = htole32(known->first_id + j);
  }
  record->length = (uint16_t)(count * sizeof *ids);
  namer->sink.add(namer->sink.context, record, (const char *)ids);
}

void namer_add_record(struct namer *namer, struct record *record, const char *text) {
  switch (record->type) {
  case RECORD_ENTER:
    record->enter.function = namer_name(namer, record->enter.function, record->time);
    break;
  case RECORD_CALL:
    record->call.site = namer_name(namer, record->call.site | RETURN_ADDRESS, record->time);
    record->call.callback = namer_name(namer, record->call.callback, record->time);
    break;
  case RECORD_SCHEDULE:
    record->schedule.site = namer_name(namer, record->schedule.site, record->time);
    record->schedule.function = namer_name(namer, record->schedule.function, record->time);
    break;
  case RECORD_TASK:
    record->task.function = namer_name(namer, record->task.function, record->time);
    break;
  case RECORD_ORIGIN:
    record->origin.site = namer_name(namer, record->origin.site, record->time);
    record->origin.dependency = namer_name(namer, record->origin.dependency, record->time);
    break;
  case RECORD_HAZARD:
    record->hazard.site =
        ((record->flags & HAZARD_TYPE_MASK) == HAZARD_RETURNED ? outermost_id_of : id_of)(
            names_of(namer, record->hazard.site | RETURN_ADDRESS, record->time));
    break;
  case RECORD_SAMPLE:
  case RECORD_SNAPSHOT:
  case RECORD_STACK:
  case RECORD_STALL:
    if (record->flags & STALL_NO_STACK)
      break;
    name_stack(namer, record, text);
    return;
  case RECORD_MODULE:
    spaces_follow_record(namer, record, text);
    return;
  case RECORD_PROCESS:
  case RECORD_FORK:
  case RECORD_GONE:
    spaces_follow_record(namer, record, text);
    break;
  default:
    break;
  }
  namer->sink.add(namer->sink.context, record, text);
}
