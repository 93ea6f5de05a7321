/* A finding's stack as text: every frame of the user's, and a few words for those around them. */
#include "event/owners.h"
#include "findings/internal.h"

enum { FOREIGN_FRAMES_SHOWN = 6, PLACE_COLUMN = 50 };

static const char *last_occurrence(const char *text, const char *part) {
  const char *last = NULL;
  for (; (text = strstr(text, part)); text++)
    last = text;
  return last;
}

/* A script's package, a library of headers such as /usr/include/uvw, or else the binary. */
static void append_package(struct buffer *out, const struct code *frame) {
  static const char folder[] = "/include/";
  const char *name = frame->file ? last_occurrence(frame->file, folder) : NULL;
  if (frame->flags & NAME_SCRIPT)
    append_safe(out, *frame->module || !frame->file ? frame->module : frame->file);
  else if (name)
    append_visible(out, name + strlen(folder), strcspn(name + strlen(folder), "/"));
  else
    append_safe(out, basename(*frame->module || !frame->file ? frame->module : frame->file));
}

/* The position of the user's innermost frame, or the count if there is none. */
static unsigned first_users(const struct stack *stack) {
  const struct code *const *frame = first_users_frame(stack);
  return frame ? (unsigned)(frame - stack->frames) : stack->count;
}

bool append_script_call(struct buffer *out, const struct stack *stack) {
  unsigned first = stack ? first_users(stack) : 0;
  unsigned outer = stack && first < stack->count ? first : 0;
  while (outer && !is_telling_frame(stack->frames[outer - 1]))
    outer--;
  const struct code *called = outer ? stack->frames[outer - 1] : NULL;
  if (!called || !(called->flags & NAME_SCRIPT) || *called->function == '(')
    return false;
  append_safe(out, called->function);
  if (*called->module) {
    append(out, " of ");
    append_safe(out, called->module);
  }
  return true;
}

bool append_wrapper(struct buffer *out, const struct finding *finding) {
  const struct stack *stack = finding->stack;
  unsigned first = stack ? first_users(stack) : 0;
  if (!first || first == stack->count || stack->frames[first - 1]->flags & NAME_LIBUV)
    return false;
  append_package(out, stack->frames[first - 1]);
  return out->length > 0;
}

void append_frame(struct buffer *out, const struct code *frame) {
  size_t start = out->length;
  append(out, "      ");
  append_safe(out, frame->function);
  pad_to(out, start, PLACE_COLUMN);
  if (frame->file)
    append_place(out, frame);
  else
    append_package(out, frame);
}

/* What the user's innermost frame had called, and how far that had got. */
static void append_callees(struct buffer *out, const struct stack *stack, unsigned first) {
  const struct code *called = stack->frames[first - 1], *innermost = stack->frames[0];
  /* A function without a symbol is named by its offset, which tells the user nothing. */
  for (unsigned i = 1; i < first && strstr(innermost->function, "+0x"); i++)
    innermost = stack->frames[i];
  append(out, "        in ");
  if (called->words) {
    append_format(out, "%s\n", called->words);
    return;
  }
  append_safe(out, called->function);
  if (*called->module || called->file) {
    append(out, " (");
    append_package(out, called);
    append(out, ")");
  }
  if (strcmp(called->function, innermost->function) != 0) {
    append(out, ", down to ");
    append_safe(out, innermost->function);
  }
  append(out, "\n");
}

static void append_users_frames(struct buffer *out, const struct stack *stack, unsigned first) {
  for (unsigned i = first, last = first; i < stack->count; i++) {
    if (!is_users(stack->frames[i]) ||
        (i != first && strcmp(stack->frames[i]->function, "_start") == 0))
      continue;
    if (i > last + 1) {
      append(out, "      ... through ");
      append_package(out, stack->frames[i - 1]);
      append(out, "\n");
    }
    unsigned repeats = 1;
    for (; i + 1 < stack->count && stack->frames[i + 1] == stack->frames[i]; i++)
      repeats++;
    append_frame(out, stack->frames[i]);
    if (repeats > 1)
      append_format(out, "  (%u deep)", repeats);
    append(out, "\n");
    if (first && i - repeats + 1 == first)
      append_callees(out, stack, first);
    last = i;
  }
}

bool has_stack_to_show(const struct finding *finding) {
  const struct stack *stack = finding->stack;
  return stack && stack->count &&
         (finding->rule->shows_stack || stack->frames[0] != finding->site ||
          !is_users(finding->site));
}

void append_finding_stack(struct buffer *out, const struct finding *finding) {
  append_stack_text(out, finding->stack);
}

void append_stack_text(struct buffer *out, const struct stack *stack) {
  unsigned first = first_users(stack);
  if (first < stack->count && strcmp(stack->frames[first]->function, "_start") != 0) {
    append_users_frames(out, stack, first);
    return;
  }
  /* Under a script, a runtime's native frames say little. */
  unsigned start = 0;
  while (start < stack->count && !(stack->frames[start]->flags & NAME_SCRIPT))
    start++;
  start = start < stack->count ? start : 0;
  for (unsigned i = start; i < MIN(stack->count, start + FOREIGN_FRAMES_SHOWN); i++) {
    append_frame(out, stack->frames[i]);
    append(out, "\n");
  }
}
