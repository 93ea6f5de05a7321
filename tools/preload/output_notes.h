/* What the probe tells the recorder about output, as further flags of an OUTPUT record. The
 * recorder turns these into plain OUTPUT, PRINTED and FLUSHED records, so no recording holds them.
 */
#pragma once

enum {
  /* The thread is about to write to the stream. No text. */
  NOTE_WRITE_BEGINS = 1 << 8,
  /* The text was written, and the next record has more of the same write. */
  NOTE_WRITE_CONTINUES = 1 << 9,
  /* The write is of stdout's buffer. */
  NOTE_FROM_BUFFER = 1 << 10,
  /* The thread has printed into stdout's buffer. The text is a `struct buffer_position`. */
  NOTE_BUFFER_GREW = 1 << 11,
  /* What was in stdout's buffer went somewhere else, or nowhere. No text. */
  NOTE_BUFFER_DROPPED = 1 << 12,
  /* The program asked whether the stream is a terminal, and it is not. No text. */
  NOTE_ASKED_FOR_TERMINAL = 1 << 13,
};

struct buffer_position {
  unsigned start, end; /* of the new text */
  unsigned inherited;  /* how many of the first bytes were there when the process was forked */
  unsigned is_in_callback;
};
