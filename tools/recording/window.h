/* Holds a recording to a size, by replacing it now and then with its newer part. The size comes
 * from --keep-last, or from a disk that is nearly full. */
#pragma once

#include "recording/file.h"

/* `path` is for messages. With a `keep_last` of 0, only the disk sets a limit. */
struct window *window_new(const char *path, uint64_t keep_last);

/* Call it before `coming` bytes are appended. It may give `file` a new descriptor, or an error. */
void window_make_room(struct window *window, struct recording_file *file, size_t coming);

/* The size that the file is held to, or would be. */
uint64_t window_size(const struct window *window);

/* Tells the user if the file could not be held to its size. */
void window_close(struct window *window, const struct recording_file *file);
