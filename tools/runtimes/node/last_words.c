/* Reads what Node prints when an error ends it. An uncaught one looks like this:
 *
 *   /home/app.js:2                      where it was thrown
 *     null.x;
 *          ^
 *
 *   TypeError: Cannot read ...
 *       at boom (/home/app.js:2:8)      where it was made
 *
 *   Node.js v20.20.2
 */
#include "runtimes/node/node.h"
#include "runtimes/node/source_map.h"
#include "runtimes/node/v8/v8.h"

enum stage { BEFORE_PLACE, BEFORE_CARETS, BEFORE_MESSAGE, IN_STACK, AFTER_END };

static const char FULL_HEAP_FIX[] =
    "Keep less alive: look for a list, map or cache that only grows. "
    "If it is all needed, raise --max-old-space-size.";

/* On a terminal, Node greys parts of a stack. */
static char *copy_without_colours(struct text_slice line) {
  char *text = copy_text(line.bytes, line.length), *out = text;
  for (const char *at = text; *at; at++) {
    size_t length = starts_with(at, "\033[") ? 2 + strspn(at + 2, "0123456789;") : 0;
    if (length && at[length] == 'm')
      at += length;
    else
      *out++ = *at;
  }
  *out = '\0';
  return text;
}

/* Takes ":12" off the end of the text. Returns the number, or 0 if there is none. */
static int cut_number(char *text) {
  char *colon = strrchr(text, ':'), *end = NULL;
  long number = colon ? strtol(colon + 1, &end, 10) : 0;
  if (number <= 0 || number > INT32_MAX || *end)
    return 0;
  *colon = '\0';
  return (int)number;
}

/* A path, a URL, or a word such as "node:fs", "[eval]" or, for JSON, "<anonymous_script>". */
static bool can_name_script(const char *text) {
  return *text == '/' || *text == '[' || starts_with(text, "file:") || !strchr(text, ' ');
}

/* The first place in a file of the user's is the one to show. */
static void offer_place(struct last_words *words, const char *url, int line) {
  bool is_file = *url == '/' || starts_with(url, "file:");
  if (words->line || !is_file || strstr(url, NODE_PACKAGES))
    return;
  append_path_of_url(&words->file, url);
  words->line = line;
}

/* "boom (/home/app.js:2:8)", or only "/home/app.js:2:8", either of them perhaps after "async". */
static void read_frame(struct last_words *words, char *frame) {
  frame += starts_with(frame, "async ") ? strlen("async ") : 0;
  size_t length = strlen(frame);
  if (length > 2 && strcmp(frame + length - 2, " {") == 0) /* the error's properties follow */
    frame[length -= 2] = '\0';
  char *bracket = strstr(frame, " (");
  if (bracket && frame[length - 1] == ')') {
    frame[length - 1] = '\0';
    frame = bracket + 2;
  }
  int column = cut_number(frame);
  int line = column ? cut_number(frame) : 0;
  if (line)
    offer_place(words, frame, line);
}

static void read_line(struct last_words *words, char *text) {
  char *indented = text + strspn(text, " \t");
  if (starts_with(text, "FATAL ERROR: ")) {
    append(buffer_clear(&words->message), text + strlen("FATAL ERROR: "));
    words->is_aborting = true;
    words->abort_fix = strstr(text, "out of memory") ? FULL_HEAP_FIX : NULL;
  } else if (words->stage == BEFORE_PLACE) {
    int line = can_name_script(text) ? cut_number(text) : 0;
    words->stage = line ? BEFORE_CARETS : BEFORE_PLACE;
    if (line)
      offer_place(words, text, line);
    words->is_place_of_throw = words->line;
  } else if (indented > text && starts_with(indented, "at ")) {
    words->stage = IN_STACK;
    read_frame(words, indented + strlen("at "));
  } else if (words->stage == BEFORE_CARETS && !indented[strspn(indented, "^")]) {
    words->stage = BEFORE_MESSAGE; /* a long line gets an empty one in place of its carets */
  } else if (words->stage == BEFORE_MESSAGE && *indented) {
    words->stage = IN_STACK;
    append(&words->message, indented);
  }
}

bool node_read_last_words(struct last_words *words, struct text_slice line) {
  char *text = copy_without_colours(line);
  bool is_end = starts_with(text, "Node.js v");
  /* More after an end shows that the error's message had quoted another process's report. */
  if (words->stage == AFTER_END && !words->is_place_of_throw) {
    buffer_clear(&words->file);
    words->line = 0;
  }
  if (is_end || words->stage == AFTER_END)
    words->stage = is_end ? AFTER_END : IN_STACK;
  read_line(words, text);
  free(text);
  return is_end;
}
