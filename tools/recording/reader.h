/* Reads a recording into a model. */
#pragma once

#include "model/model.h"
#include "recording/decoder.h"
#include "recording/lookahead.h"

#include <zstd.h>

struct reader {
  int fd;
  const char *path;
  struct file_header header;
  bool is_live;
  uint64_t offset, limit;
  uint64_t decoded; /* bytes so far, after decompression */
  struct skipped skipped;
  struct buffer input; /* read from `fd`; the block at `offset` begins at `input_start` */
  size_t input_start;
  struct buffer contents, peeked, peeked_contents;
  uint64_t peeked_from, peeked_since; /* in a pipe: the `offset` of the last peek, and its time */
  struct lookahead lookahead;
  ZSTD_DCtx *decompressor;
  char problem[160]; /* why the file was refused */
};

/* These return false, with `problem` set, for a file that is refused. */
bool reader_open(struct reader *reader, int fd, const char *path);

/* Reads the whole blocks that are there, until about `most` bytes have been decoded. The sink gets
 * the records as they are stored. */
bool reader_feed_sink(struct reader *reader, struct record_sink sink, uint64_t most);

/* The same, but text that waited in stdout's buffer comes where it was printed. With a `patience`
 * in its `lookahead`, it may stop early, with `is_waiting` set there. */
bool reader_feed(struct reader *reader, struct model *model, uint64_t most);

/* Decodes the block at `*offset`, which is the current one or a later one, and moves `*offset` past
 * it. The reader stays where it is. Returns false if there is no sound block there yet. */
bool reader_peek(struct reader *reader, uint64_t *offset, struct record_sink sink);

/* Takes in the header as it is now, to follow a recording that is being written. */
void reader_refresh(struct reader *reader);

/* Leaves the descriptor open. */
void reader_free(struct reader *reader);

/* Ends the model, and frees the reader. */
void reader_finish(struct reader *reader, struct model *model);

enum { READ_QUIETLY = 1, READ_WITH_PROGRESS = 2 };

/* All of the above, for a command: it tells the user what the recording lacks, and fails if the
 * file is refused. */
void read_recording(const char *path, struct model *model, unsigned how);
