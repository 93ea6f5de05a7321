/* What the handles that keep Node's loop alive are to someone who writes JavaScript. */
#include "runtimes/node/node.h"

static const char CLOSE_FIX[] = "Call its close() when it has done its job, or its unref().";
static const char WORKER_FIX[] = "Let it end, terminate() it, or unref() it.";

struct holder_words node_name_holding_task(enum task_kind kind) {
  return kind == TASK_SERVER ? (struct holder_words){"a server of the cluster's", CLOSE_FIX}
                             : (struct holder_words){"a Worker", WORKER_FIX};
}

struct holder_words node_name_holder(const struct object *object) {
  if (object->is_channel)
    return (struct holder_words){"the channel between a parent and its child",
                                 "Call disconnect() on either side when the last message is sent. "
                                 "A child also lets go when it has no 'message' listener."};
  if (object->api == API_uv_listen)
    return (struct holder_words){"a server", CLOSE_FIX};
  switch (object->type) {
  case OBJECT_TCP:
    return (struct holder_words){
        "a socket", "Call its end() or destroy() when it has done its job, or its unref()."};
  case OBJECT_PIPE:
  case OBJECT_TTY:
    return (struct holder_words){
        object->type == OBJECT_PIPE ? "a pipe" : "the terminal's input",
        "Destroy its stream, or unref() it. A child's pipes close when the child ends, and "
        "process.stdin lets go when it is paused."};
  case OBJECT_CONNECT:
    return (struct holder_words){"a connection that the peer has not answered",
                                 "Give the socket a timeout, and destroy() it then."};
  case OBJECT_WRITE:
  case OBJECT_SHUTDOWN:
    return (struct holder_words){"bytes that the peer has not read",
                                 "Have the peer read them, or destroy() the stream."};
  case OBJECT_UDP:
    return (struct holder_words){"a UDP socket", CLOSE_FIX};
  case OBJECT_FS_EVENT:
    return (struct holder_words){"a watcher", CLOSE_FIX};
  case OBJECT_FS_POLL:
    return (struct holder_words){"a watcher", "Call fs.unwatchFile when it has done its job."};
  case OBJECT_PROCESS:
    return (struct holder_words){"a child process",
                                 "Wait for it to end, kill() it, or unref() it."};
  case OBJECT_ASYNC:
    if (!object->origin.site)
      return (struct holder_words){0};
    /* Node refs one handle of its own for as long as any Worker runs. It is listed only if the
     * recording lacks the Workers' own tasks. */
    if (object->created && object->created->is_housekeeping)
      return (struct holder_words){"a Worker; the latest was started here", WORKER_FIX};
    return (struct holder_words){"a message port", CLOSE_FIX};
  default:
    return (struct holder_words){0};
  }
}

static bool is_test_runner(const char *argument) {
  static const char *const names[] = {"--test", "mocha",   "_mocha", "mocha.js",
                                      "jest",   "jest.js", "vitest", "vitest.mjs",
                                      "ava",    "tap",     "jasmine"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (strcmp(basename(argument), names[i]) == 0)
      return true;
  return strstr(argument, ".test.") || strstr(argument, ".spec.");
}

bool node_runs_tests(const struct process *process) {
  /* The executable and the working directory come before the arguments. */
  const char *word = process->identity.data, *end = word + process->identity.length;
  for (int i = 0; word && word < end; i++, word += strlen(word) + 1)
    if (i >= 2 && is_test_runner(word))
      return true;
  return false;
}
