/* Has the kernel copy a running thread's registers and stack, through a perf event.
 *
 * The copy is made in a timer's interrupt. So the thread is never stopped, no system call of its
 * own returns early, and nothing is left behind if uvtrace is killed. The event is on only for the
 * one sample, because it costs the thread some time whenever that is put on a core. */
#include "arch/outside.h"
#include "inspect/internal.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A record's size has 16 bits. */
enum { STACK_SIZE = 60 << 10, BUFFER_SIZE = 128 << 10, DELAY_NS = 50000 };

struct glance {
  int fd;
  bool is_armed;
  size_t page_size;
  struct perf_event_mmap_page *page;
};

struct perf_sample {
  struct perf_event_header header;
  uint64_t abi, registers[ARCH_REGISTER_COUNT], size;
  char stack[STACK_SIZE];
  uint64_t used;
};

struct glance *glance_open(int tid) {
  struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                  .size = sizeof event,
                                  .config = PERF_COUNT_SW_TASK_CLOCK,
                                  .sample_period = DELAY_NS,
                                  .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                  .sample_regs_user = ARCH_PERF_REGISTERS,
                                  .sample_stack_user = STACK_SIZE,
                                  .wakeup_events = 1,
                                  .disabled = 1};
  int fd = (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
  event.exclude_kernel = 1; /* without privileges, a sample waits until a system call is over */
  fd = fd >= 0 ? fd : (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (fd < 0)
    return NULL;
  size_t page_size = (size_t)getpagesize();
  void *page = mmap(NULL, page_size + BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (page == MAP_FAILED) {
    close(fd);
    return NULL;
  }
  struct glance *glance = NEW(struct glance);
  *glance = (struct glance){fd, false, page_size, page};
  return glance;
}

void glance_close(struct glance *glance) {
  if (!glance)
    return;
  munmap(glance->page, glance->page_size + BUFFER_SIZE);
  close(glance->fd);
  free(glance);
}

static void copy_out(const struct glance *glance, uint64_t at, void *into, size_t size) {
  const char *data = (const char *)glance->page + glance->page_size;
  size_t first = MIN(size, BUFFER_SIZE - at % BUFFER_SIZE);
  memcpy(mempcpy(into, data + at % BUFFER_SIZE, first), data, size - first);
}

/* Empties the buffer. With a `sample`, returns whether that was filled in. */
static bool collect(struct glance *glance, struct sample *sample) {
  static struct perf_sample taken;
  bool has_sample = false;
  uint64_t head = __atomic_load_n(&glance->page->data_head, __ATOMIC_ACQUIRE);
  for (uint64_t at = glance->page->data_tail; at < head; at += taken.header.size) {
    copy_out(glance, at, &taken.header, sizeof taken.header);
    if (taken.header.type != PERF_RECORD_SAMPLE)
      continue;
    glance->is_armed = false;
    if (!sample || taken.header.size != sizeof taken)
      continue;
    copy_out(glance, at, &taken, sizeof taken);
    arch_order_perf_registers(taken.registers, sample->registers);
    append_bytes(buffer_clear(&sample->stack), taken.stack, MIN(taken.used, STACK_SIZE));
    has_sample = sample->has_all_registers = true;
  }
  __atomic_store_n(&glance->page->data_tail, head, __ATOMIC_RELEASE);
  return has_sample;
}

bool glance_take(struct glance *glance, struct sample *sample, int ms) {
  /* Each refresh allows one more sample, after which the kernel switches the event off. */
  ioctl(glance->fd, glance->is_armed ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_REFRESH,
        !glance->is_armed);
  glance->is_armed = true;
  poll(&(struct pollfd){glance->fd, POLLIN}, 1, ms);
  return collect(glance, sample);
}

void glance_cancel(struct glance *glance) {
  ioctl(glance->fd, PERF_EVENT_IOC_DISABLE, 0);
  collect(glance, NULL);
}
