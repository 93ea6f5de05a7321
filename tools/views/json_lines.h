/* The trace as one JSON object a line. */
#pragma once

#include "text/filter.h"

struct json_lines *json_lines_new(struct model *model, FILE *out, struct filter filter);
void json_lines_catch_up(struct json_lines *view, uint64_t now);
void json_lines_free(struct json_lines *view); /* after model_finish */
