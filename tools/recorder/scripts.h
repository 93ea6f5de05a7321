/* The places in scripts that SCRIPT records have given addresses to. */
#pragma once

#include "event/record.h"
#include "names/place.h"

struct scripts {
  struct script_process *processes;
};

void scripts_add_record(struct scripts *scripts, int pid, const struct record *record,
                        const char *text);
bool scripts_find(struct scripts *scripts, int pid, uint64_t address, struct place *place);
void scripts_forget(struct scripts *scripts, int pid);
void scripts_free(struct scripts *scripts);
