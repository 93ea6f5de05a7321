/* Turns a symbol into a name that fits in a line of a trace. */
#pragma once

#include "base/buffer.h"

/* Demangles, and leaves out types, template arguments and anonymous namespaces. */
void append_short_symbol(struct buffer *out, const char *symbol);

/* The same for a name that is not mangled. */
void append_short_name(struct buffer *out, const char *name);
