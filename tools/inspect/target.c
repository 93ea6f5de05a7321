/* Opens the process, and reads what /proc says of it. */
#include "base/errors.h"
#include "base/files.h"
#include "inspect/internal.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

enum { THREADS_MAX = 2048 };

static bool read_process_file(int pid, const char *name, struct buffer *into) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  return read_file(path, into, 64 << 20);
}

/* The value after "name:" in a file such as /proc/PID/status, or 0. */
static uint64_t field_of(const struct buffer *file, const char *name) {
  size_t length = strlen(name);
  for (const char *line = file->data; line && file->length; line = strchr(line + 1, '\n')) {
    const char *start = line + (*line == '\n');
    if (strncmp(start, name, length) == 0 && start[length] == ':')
      return strtoull(start + length + 1, NULL, 10);
  }
  return 0;
}

static uint64_t status_field(int pid, const char *name) {
  struct buffer status = {0};
  uint64_t value = read_process_file(pid, "status", &status) ? field_of(&status, name) : 0;
  buffer_free(&status);
  return value;
}

/* Fields of a stat file, counted from the one after the name, which may hold spaces. */
enum { STAT_STATE = 1, STAT_USER_TICKS = 12, STAT_START = 20 };

static const char *stat_field(const struct buffer *stat, int number) {
  const char *at = stat->length ? strrchr(stat->data, ')') : NULL;
  while (at && number--)
    at = strchr(at + 1, ' ');
  return at ? at + 1 : "";
}

char target_thread_state(int pid, int tid) {
  struct buffer text = {0};
  read_thread_file(pid, tid, "stat", &text);
  char state = *stat_field(&text, STAT_STATE);
  buffer_free(&text);
  return state;
}

static bool has_ended(int pid, int tid) {
  return strchr("ZX", target_thread_state(pid, tid)) != NULL;
}

static uint64_t start_of(int pid) {
  struct buffer text = {0};
  read_process_file(pid, "stat", &text);
  uint64_t start = strtoull(stat_field(&text, STAT_START), NULL, 10);
  buffer_free(&text);
  return start;
}

static DIR *open_threads(int pid) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/task", pid);
  return opendir(path);
}

static int next_thread(DIR *threads) {
  for (struct dirent *entry; threads && (entry = readdir(threads));)
    if (*entry->d_name != '.')
      return (int)strtol(entry->d_name, NULL, 10);
  if (threads)
    closedir(threads);
  return 0;
}

/* A process lives on after its main thread has called pthread_exit, but cannot be read through it.
 */
bool target_is_alive(struct inspector *inspector) {
  int pid = inspector->pid;
  if (start_of(pid) != inspector->started_at)
    return false;
  inspector->reader = has_ended(pid, pid) ? 0 : pid;
  DIR *threads = inspector->reader ? NULL : open_threads(pid);
  for (int tid; (tid = next_thread(threads));)
    if (!inspector->reader && !has_ended(pid, tid))
      inspector->reader = tid;
  return inspector->reader;
}

static _Noreturn void explain_refusal(const struct inspector *inspector) {
  struct buffer scope = {0};
  int pid = inspector->pid;
  int yama = read_file("/proc/sys/kernel/yama/ptrace_scope", &scope, 16) ? *scope.data - '0' : 0;
  buffer_free(&scope);
  if (yama >= 3)
    fail("may not read process %d: Yama forbids it until the next boot (kernel.yama.ptrace_scope "
         "is 3)",
         pid);
  if (geteuid() == 0)
    fail("may not read process %d: root needs CAP_SYS_PTRACE, which a container gets from "
         "--cap-add SYS_PTRACE",
         pid);
  if (status_field(pid, "Uid") != geteuid())
    fail("may not read process %d: it is another user's; use sudo, and in a container --cap-add "
         "SYS_PTRACE",
         pid);
  if (yama)
    fail("may not read process %d: Yama allows it only to root; use sudo, or sysctl "
         "kernel.yama.ptrace_scope=0",
         pid);
  fail("may not read process %d: it is not dumpable, or a sandbox forbids it; use sudo, and in a "
       "container --cap-add SYS_PTRACE",
       pid);
}

static void require_permission(const struct inspector *inspector) {
  struct buffer text = {0};
  struct remote remote;
  char byte;
  bool may_read = read_process_file(inspector->reader, "syscall", &text) &&
                  read_process_file(inspector->reader, "maps", &text);
  if (may_read) {
    remote_open(&remote, inspector->reader, &text);
    may_read = !remote.count || remote_read(&remote, remote.mappings[0].start, &byte, 1) ||
               errno == EFAULT;
    remote_close(&remote);
  }
  buffer_free(&text);
  if (!may_read)
    explain_refusal(inspector);
}

/* uvtrace's own recorder attaches too, but only for a moment. */
static void require_no_debugger(const struct inspector *inspector) {
  uint64_t tracer;
  for (int tries = 0; (tracer = status_field(inspector->reader, "TracerPid")) && tries < 100;
       tries++)
    usleep(2000);
  if (!tracer)
    return;
  struct buffer name = {0}, safe = {0};
  if (read_process_file((int)tracer, "comm", &name))
    append_visible(&safe, name.data, strcspn(name.data, "\n"));
  fail("process %d is being debugged or traced by process %d (%s); detach that first",
       inspector->pid, (int)tracer, buffer_text(&safe));
}

static int64_t clock_offset_of(int pid) {
  struct buffer text = {0};
  char *at = read_process_file(pid, "timens_offsets", &text) ? strchr(text.data, ' ') : NULL;
  int64_t seconds = at ? strtoll(at, &at, 10) : 0, ns = at ? strtoll(at, NULL, 10) : 0;
  buffer_free(&text);
  return seconds * 1000000000 + ns;
}

struct inspector *inspector_new(int pid) {
  int process = (int)status_field(pid, "Tgid"); /* top shows the ids of threads too */
  if (!process)
    fail("there is no process %d", pid);
  struct inspector inspector = {.pid = process, .started_at = start_of(process)};
  if (!target_is_alive(&inspector))
    fail("process %d has ended", process);
  require_permission(&inspector);
  require_no_debugger(&inspector);
  inspector.clock_offset = clock_offset_of(inspector.reader) - clock_offset_of(getpid());
  return memcpy(NEW(struct inspector), &inspector, sizeof inspector);
}

void inspector_free(struct inspector *inspector) {
  scripts_free(&inspector->scripts);
  free(inspector);
}

void target_read_maps(struct inspection *inspection) {
  remote_close(&inspection->remote);
  read_process_file(inspection->inspector->reader, "maps", &inspection->maps);
  remote_open(&inspection->remote, inspection->inspector->reader, &inspection->maps);
  inspection->mapped_at = uv_hrtime();
}

void target_list_threads(struct inspection *inspection) {
  DIR *threads = open_threads(inspection->inspector->pid);
  for (int tid, count = 0; (tid = next_thread(threads));) {
    struct found_thread *thread;
    DL_SEARCH_SCALAR(inspection->threads, thread, tid, tid);
    if (thread || ++count > THREADS_MAX)
      continue;
    thread = NEW(struct found_thread);
    thread->tid = tid;
    DL_APPEND(inspection->threads, thread);
  }
}

/* As in a PROCESS record: the executable, the directory and the arguments, each with a NUL. */
void target_append_identity(const struct inspector *inspector, struct buffer *out) {
  static const char *const links[] = {"exe", "cwd"};
  struct buffer arguments = {0};
  for (size_t i = 0; i < COUNT_OF(links); i++) {
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/%s", inspector->reader, links[i]);
    append_bytes(out, path,
                 (size_t)(readlink(link, path, sizeof path - 1) > 0 ? strlen(path) : 0) + 1);
  }
  read_process_file(inspector->reader, "cmdline", &arguments);
  /* A program that sets its title leaves the rest of its arguments as NULs. */
  size_t length = MIN(arguments.length, PATH_MAX);
  while (length && !arguments.data[length - 1])
    length--;
  append_bytes(out, arguments.data, length);
  append_bytes(out, "", 1);
  buffer_free(&arguments);
}

struct usage target_usage(const struct inspector *inspector, int tid) {
  struct buffer text = {0};
  struct usage usage = {.time = uv_hrtime()};
  if (read_thread_file(inspector->pid, tid, "schedstat", &text))
    usage.cpu_ns = strtoull(text.data, NULL, 10);
  if (read_thread_file(inspector->pid, tid, "status", &text))
    usage.sleeps = field_of(&text, "voluntary_ctxt_switches");
  read_thread_file(inspector->pid, tid, "io", &text);
  usage.bytes = field_of(&text, "rchar") + field_of(&text, "wchar");
  usage.transfers = field_of(&text, "syscr") + field_of(&text, "syscw");
  read_thread_file(inspector->pid, tid, "stat", &text);
  usage.user_ticks = strtoull(stat_field(&text, STAT_USER_TICKS), NULL, 10);
  buffer_free(&text);
  return usage;
}

uint64_t target_clock(const struct inspector *inspector) {
  return uv_hrtime() + (uint64_t)inspector->clock_offset;
}

char *target_read_text(const struct inspection *inspection, uint64_t address) {
  enum { STEP = 256 }; /* divides the size of a page, so that no read runs off the last one */
  char text[PATH_MAX + STEP];
  for (size_t length = 0, size; address && length < PATH_MAX; length += size) {
    size = STEP - (address + length) % STEP;
    if (!remote_read(&inspection->remote, address + length, text + length, size))
      break;
    if (memchr(text + length, 0, size))
      return *text ? copy_text(text, strlen(text)) : NULL;
  }
  return NULL;
}

bool target_is_data(const struct inspection *inspection, uint64_t address) {
  const struct remote_mapping *mapping =
      address % sizeof address ? NULL : remote_mapping_at(&inspection->remote, address);
  return mapping && mapping->is_private_data;
}
