/* Has Node's V8 name its compiled code, so that stacks can show JavaScript functions. */
#include "preload/preload.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool mentions_profiling(const char *text) {
  return text && (strstr(text, "-prof") || strstr(text, "_prof") || strstr(text, "--log"));
}

unsigned node_prepare(int argc, char **argv) {
  /* v8::V8::SetFlagsFromString. Unlike NODE_OPTIONS, the script and its children cannot see it. */
  void (*set_flags)(const char *) =
      (void (*)(const char *))dlsym(RTLD_DEFAULT, "_ZN2v82V818SetFlagsFromStringEPKc");
  if (!set_flags || !dlsym(RTLD_DEFAULT, "node_module_register"))
    return 0;

  /* A user who profiles owns V8's log and map, and they are left as they are. */
  bool users = mentions_profiling(getenv("NODE_OPTIONS"));
  for (int i = 1; i < argc && !users; i++)
    users = argv[i][0] == '-' && mentions_profiling(argv[i]);
  if (users)
    return PROCESS_NODE;
  char stale_map[32];
  snprintf(stale_map, sizeof stale_map, PERF_MAP_PATH, getpid());
  unlink(stale_map);
  set_flags("--perf-basic-prof-only-functions --interpreted-frames-native-stack "
            "--no-logfile-per-isolate --logfile=/dev/null");
  return PROCESS_NODE | PROCESS_OWN_PERF_MAP;
}
