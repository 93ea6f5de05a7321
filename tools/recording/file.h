/* A recording's file as it is being written: its header, and sealed blocks after it. */
#pragma once

#include "recording/format.h"

struct recording_file {
  int fd;
  int error; /* once this is set, nothing more is written */
  struct file_header header;
};

/* Writes the header, whose length may count blocks that the caller is about to write. */
bool recording_file_begin(struct recording_file *file);

/* Sets `error` if the blocks do not fit, and leaves no part of them behind. */
void recording_file_append(struct recording_file *file, const struct buffer *blocks);

/* Makes the header as it is now visible to readers. */
void recording_file_publish(struct recording_file *file);
