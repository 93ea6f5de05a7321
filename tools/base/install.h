/* Paths beside the running uvtrace, whether it is installed or in a build tree. */
#pragma once

#include "base/buffer.h"

enum part { PART_PROBE, PART_EXAMPLES, PART_PAGE, PART_PKG_CONFIG };
char *installed_path(enum part part, const char *name);
void append_installed(struct buffer *out, enum part part,
                      const char *name); /* the file's contents */
