/* Puts text that waited in stdout's buffer back where it was printed, by reading ahead for it. */
#pragma once

#include "event/record.h"

struct reader;

/* How long to wait for text that a live recording does not have yet. Zeros mean not at all. */
struct patience {
  uint64_t busy_ns;  /* from when it was printed */
  uint64_t quiet_ns; /* from when the program last did anything, or its timer is due */
};

/* It starts as all zeros. */
struct lookahead {
  struct patience patience;
  bool is_waiting; /* it has stopped at a PRINTED record */

  struct reader *reader;
  struct record_sink sink;
  struct flushed_text *texts, *awaited;
  size_t size;              /* of `texts`, in bytes */
  uint64_t decoded, passed; /* records of the reader's block: in this decoding, and in any */
  uint64_t scanned_to;      /* the offset of the next block to scan */
  uint64_t skipped_from;    /* of the first block that had a text for which there was no room */
  uint64_t to_skip;         /* records that the scan has yet to pass, to get ahead of the reader */
  uint64_t active_until;    /* by the records scanned so far */
  bool has_given_up;
};

/* Call it before records are added. Returns false if it is still waiting. */
bool lookahead_begin(struct lookahead *ahead, struct reader *reader, struct record_sink sink);

/* A `record_sink`. It turns PRINTED records into OUTPUT, and takes their FLUSHED records out. If
 * the text cannot be had, it passes both on as they are. */
void lookahead_add_record(void *ahead, const struct record *record, const char *text);

/* Returns false if it has stopped to wait. The whole block must then be added again, later. */
bool lookahead_end_block(struct lookahead *ahead);

void lookahead_free(struct lookahead *ahead);
