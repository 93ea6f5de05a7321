/* The page: one HTML file that steps through a recording. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

void page_write(const char *recording, FILE *out, bool with_source);
