/* Trace Event JSON, for Perfetto and Chrome's DevTools. */
#pragma once

#include "text/filter.h"

void trace_events_write(const char *recording, FILE *out, struct filter filter, bool with_output);
