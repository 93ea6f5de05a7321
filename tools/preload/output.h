/* What the files that follow the program's output share. */
#pragma once

#include "preload/preload.h"

#include <stdio.h>

/* descriptors.c */
enum { DESCRIPTOR_LIMIT = 1 << 16 };
extern _Atomic unsigned char descriptor_streams[DESCRIPTOR_LIMIT];
void descriptors_start(void);
void descriptors_before_system_call(long number, const uintptr_t *arguments);
void descriptor_forget(int fd);
bool descriptors_are_unknown(void);

/* Returns OUTPUT_STDOUT, OUTPUT_STDERR, or 0 if `fd` leads somewhere else. */
static inline unsigned stream_of(int fd) {
  unsigned stream = (unsigned)fd < DESCRIPTOR_LIMIT
                        ? atomic_load_explicit(&descriptor_streams[fd], memory_order_relaxed)
                        : 0;
  return stream && !descriptors_are_unknown() ? stream : 0;
}

/* output.c */
extern FILE *watched_stdout;   /* libc's own, whatever the program assigns to `stdout` */
void output_note_buffer(void); /* the caller has locked `watched_stdout` */
