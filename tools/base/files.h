/* Reading, finding and replacing files. */
#pragma once

#include "base/buffer.h"

bool read_file(const char *path, struct buffer *into, size_t limit);
char *find_in_path(const char *name);
const char *temporary_directory(void);
int scratch_fd(void); /* a file without a name */
bool output_is_file(void);
bool write_fully(int fd, const void *bytes, size_t length);

/* A path that leads to the open file, even if that has been moved or has no name. */
char *path_of_fd(int fd);

/* A new descriptor for the same file, with a position and locks of its own; or -1. */
int open_again(int fd, int flags);

/* A file that takes the place of `path` only once it is committed. */
struct new_file {
  int fd;
  char *path, *temporary; /* no `temporary` for a device or a pipe */
};
bool new_file_open(struct new_file *file, const char *path);
bool new_file_commit(struct new_file *file);
void new_file_forget(struct new_file *file); /* removes it unless committed; leaves `fd` open */
