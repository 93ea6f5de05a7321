/* The places in scripts that SCRIPT records have given addresses to. */
#include "recorder/scripts.h"

#include "runtimes/recorder.h"

#include <limits.h>

struct known_file {
  uint64_t key;
  UT_hash_handle hh;
  const struct runtime_recorder *runtime;
  struct buffer name, map_url;
  struct script_file file;
};

struct known_place {
  uint64_t key;
  UT_hash_handle hh;
  uint64_t file;
  int line, column;
  bool is_function_start;
  char *function;
};

struct script_process {
  uint64_t key;
  UT_hash_handle hh;
  struct known_file *files;
  struct known_place *places;
};

/* A reader may send a file again once it has forgotten it. */
static void add_file(struct script_process *process, const struct record *record,
                     const char *text) {
  struct known_file *file;
  KEY_FIND_OR_ADD(process->files, record->script.address, file);
  if (record->flags & SCRIPT_MAP) {
    append_bytes(&file->map_url, text, record->length);
    return;
  }
  append_bytes(buffer_clear(&file->name), text, record->length);
  buffer_clear(&file->map_url);
  for (size_t i = 0; runtimes[i] && !file->runtime; i++)
    if (runtimes[i]->process_flag == record->script.runtime)
      file->runtime = runtimes[i]->recorder;
}

void scripts_add_record(struct scripts *scripts, int pid, const struct record *record,
                        const char *text) {
  struct script_process *process;
  struct known_place *place;
  KEY_FIND_OR_ADD(scripts->processes, (uint64_t)pid, process);
  if (record->flags & (SCRIPT_FILE | SCRIPT_MAP)) {
    add_file(process, record, text);
    return;
  }
  KEY_FIND_OR_ADD(process->places, record->script.address, place);
  free(place->function);
  place->function = copy_text(text, record->length);
  place->file = record->script.file;
  place->line = (int)MIN(record->script.line, INT_MAX);
  place->column = (int)MIN(record->script.column, INT_MAX);
  place->is_function_start = record->flags & SCRIPT_FUNCTION_START;
}

bool scripts_find(struct scripts *scripts, int pid, uint64_t address, struct place *place) {
  struct script_process *process;
  struct known_place *known = NULL;
  struct known_file *file = NULL;
  KEY_FIND(scripts->processes, (uint64_t)pid, process);
  if (process)
    KEY_FIND(process->places, address, known);
  if (known)
    KEY_FIND(process->files, known->file, file);
  if (!file || !file->runtime)
    return false;
  append(&place->function, known->function);
  place->is_function_start = known->is_function_start;
  file->file.name = buffer_text(&file->name);
  file->file.map_url = buffer_text(&file->map_url);
  file->runtime->locate(&file->file, known->line, known->column, place);
  return true;
}

static void free_file(struct known_file *file) {
  if (file->runtime)
    file->runtime->close_file(&file->file);
  buffer_free(&file->name);
  buffer_free(&file->map_url);
  free(file);
}

static void free_place(struct known_place *place) {
  free(place->function);
  free(place);
}

static void free_process(struct script_process *process) {
  TABLE_DESTROY(process->files, free_file);
  TABLE_DESTROY(process->places, free_place);
  free(process);
}

void scripts_forget(struct scripts *scripts, int pid) {
  struct script_process *process;
  KEY_FIND(scripts->processes, (uint64_t)pid, process);
  if (process) {
    KEY_REMOVE(scripts->processes, process);
    free_process(process);
  }
}

void scripts_free(struct scripts *scripts) {
  TABLE_DESTROY(scripts->processes, free_process);
}
