/* Node.js. */
#pragma once

#include "model/runtime.h"

extern const struct runtime node_runtime;

/* words.c */
void node_explain_code(struct code *code);
