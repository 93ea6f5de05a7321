/* Empty; it goes with its last include. */
#pragma once

static inline void shortcuts_find(void) {}
