/* A recording as rows of text without times, addresses or pids, thread by thread, for `diff`. */
#pragma once

#include "base/buffer.h"

struct row_facts {
  uint64_t key;     /* equal for rows that say the same */
  uint64_t repeats; /* of a fold; they are compared, but do not keep two rows from lining up */
  uint64_t iteration;
  uint32_t words_length, place_length;
  uint8_t step; /* enum step */
  bool is_nested, is_fold;
};

/* Few rows are ever printed, so they are laid out only then, by append_row. */
struct row {
  struct row_facts facts;
  struct buffer text; /* its words, and then its place in the source */
};

/* One thread's rows. They are kept in a scratch file, because they can be many. */
struct thread_rows {
  uint64_t key;
  UT_hash_handle hh;
  unsigned process, thread; /* counted in order of appearance */
  unsigned later_threads;   /* in a process's first: how many came after it */
  struct buffer name, pending;
  uint64_t *chunks;
  size_t chunk_count, chunk_capacity, next_chunk, at;
  struct buffer reading;
  uint64_t iteration;
};

struct rows {
  int fd;
  uint64_t size;
  struct buffer libuv;
  struct thread_rows *threads;
};

void rows_read(struct rows *rows, const char *path, unsigned how); /* as for read_recording */
struct thread_rows *rows_find_thread(const struct rows *rows, unsigned process, unsigned thread);
bool rows_next(struct rows *rows, struct thread_rows *own, struct row *row);
void append_row(struct buffer *out, const struct row *row);
void rows_free(struct rows *rows);
