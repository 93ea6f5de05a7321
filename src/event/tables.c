/* The lists of functions, objects and callbacks, as arrays. */
#include "event/api.h"

#define RETURNS_INT true
#define RETURNS_COSTLY true
#define RETURNS_VOID false
#define RETURNS_OWN_INT true

#define X(name, form, role, creates, shown, ...) \
  {#name, ARGUMENTS_##shown, ROLE_##role, OBJECT_##creates, RETURNS_##form},
const struct api_info apis[API_COUNT] = {FUNCTION_MAP(X)};
#undef X

#define X(id, name, step, object, status) {name, STEP_##step, OBJECT_##object, STATUS_##status},
const struct kind_info kinds[KIND_COUNT] = {KIND_MAP(X)};
#undef X

#define X(id, name) name,
const char *const object_type_names[OBJECT_COUNT] = {OBJECT_MAP(X)};
#undef X
