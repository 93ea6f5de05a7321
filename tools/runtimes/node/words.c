/* What Node's own C++ functions mean to someone who writes JavaScript. */
#include "runtimes/node/node.h"

/* The first row whose text is part of the function's name counts. Calls made by housekeeping are
 * left out of the text trace; callbacks never are. */
static const struct {
  const char *part, *words;
  bool is_housekeeping, serves_any_request;
} rows[] = {
    {"Environment::RunTimers", "setTimeout/setInterval callbacks", false},

    {"Environment::CheckImmediate", "setImmediate queue", false},
    {"ToggleImmediateRef::", "setImmediate is waiting", false},

    {"Environment::InitializeLibuv::", "Node's own task queue", true},
    {"Environment::StartProfilerIdleNotifier", "Node's idle notifier", true},

    {"MakeLibuvRequestCallback", "request callback", false, true},
    {"node::fs::After", "fs callback", false},

    {"LibuvStreamWrap::ReadStart::", "stream data", false},
    {"LibuvStreamWrap::AfterUv", "request callback", false, true},
    {"ConnectionWrap::OnConnection", "new connection", false},
    {"ConnectionWrap::AfterConnect", "connected", false},
    {"HandleWrap::OnClose", "close callback", false},
    {"ProcessWrap::OnExit", "child process exit", false},
    {"SignalWrap::Start::", "signal listener", false},
    {"MessagePort::MessagePort::", "message from another thread", false},
    {"Environment::CloseHandle", "Node's clean-up", true},
    {"node::Environment::", NULL, true},
    {"node::tracing::", NULL, true},
    {"node::inspector::", NULL, true},
    {"Platform", "V8's own tasks", true},
    {"WorkerThreadsTaskRunner", "V8's own tasks", true},
    {"InitializeOncePerProcess", NULL, true},
    {"CleanupQueue", NULL, true},

    {"node::FreeEnvironment", NULL, true},
    {"node::CheckedUvLoopClose", NULL, true},
    {"GetLibuvNow", NULL, true},
};

struct meaning {
  const char *part, *words;
};

/* The functions of V8's in which a script most often spends long. */
static const struct meaning built_ins[] = {{"::Builtin_JsonParse", "JSON.parse"},
                                           {"::Builtin_JsonStringify", "JSON.stringify"},
                                           {"::Builtin_AtomicsWait", "Atomics.wait"},
                                           {"::Runtime_DateCurrentTime", "Date.now"},
                                           {"::Runtime_RegExp", "a regular expression"},
                                           {"::IrregexpInterpreter::", "a regular expression"},
                                           {NULL}};

/* A pool job is known by the class of its AfterThreadPoolWork. */
static const struct meaning jobs[] = {{"node::fs::", "file I/O"},
                                      {"node::crypto::", "crypto work"},
                                      {"CompressionStream", "compression"},
                                      {"uvimpl::Work", "an addon's work"},
                                      {NULL}};

static const char *find_words(const struct meaning *table, const char *function) {
  while (table->part && !strstr(function, table->part))
    table++;
  return table->words;
}

void node_explain_code(struct code *code) {
  /* The functions that util.promisify and util.deprecate make are from this file. */
  code->is_glue = code->file && strcmp(code->file, "node:internal/util") == 0;
  if (strstr(code->function, "v8::internal::"))
    code->words = find_words(built_ins, code->function);
  if (strstr(code->function, "::AfterThreadPoolWork"))
    code->words = find_words(jobs, code->function);
  if (strstr(code->function, "node::ThreadPoolWork::ScheduleWork")) {
    code->words = "crypto, zlib, file or addon work";
    code->is_forwarder = true;
  }
  if (code->words || !strstr(code->function, "node::"))
    return;
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    if (strstr(code->function, rows[i].part)) {
      code->words = rows[i].words;
      code->is_housekeeping = rows[i].is_housekeeping;
      code->serves_any_request = rows[i].serves_any_request;
      return;
    }
  }
}
