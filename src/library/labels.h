/* The names given with uvtrace_name. One table serves all loops, because an address can be named
 * before it is known which loop its object will be on. */
#pragma once

#include "library/watch.h"

/* Of the latest name given; 0 while the table is empty. */
extern HIDDEN _Atomic uint64_t labels_serial;

void labels_set(const void *address, const char *name);

/* Gives the watch's live objects the names that are new to it. */
void labels_apply(struct watch *watch);

/* To be called before and after the watch, if there is one, is fed the record. They name an object
 * as it is made, and forget a name when its object ends. */
void labels_before_record(struct watch *watch, const struct record *record);
void labels_after_record(const struct record *record);
