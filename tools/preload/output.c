/* Records what the program writes to the command's standard output and error.
 *
 * Under `record` the bytes also go where they were going. Under `run` they go into the trace
 * alone, so whatever still arrives in the recorder's pipes is known to be unseen by the probe. */
#include "preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { FD_LIMIT = 1024, CHUNK = 16 << 10 };

bool output_is_watched;

/* Besides 1 and 2: libuv opens a terminal anew, and writes to that descriptor. */
static _Atomic bool stream_fds[FD_LIMIT];

/* How much of stdout's buffer is recorded already. Changed under stdout's lock. */
static size_t peeked;

static bool may_be_stream(int fd) {
  return (unsigned)fd < FD_LIMIT && atomic_load_explicit(&stream_fds[fd], memory_order_relaxed);
}

/* Returns OUTPUT_STDOUT, OUTPUT_STDERR, or 0 if `fd` leads somewhere else. */
static unsigned stream_of(int fd) {
  if (!may_be_stream(fd))
    return 0;
  struct stat file;
  int saved = errno;
  bool is[2] = {false, false};
  if (fstat(fd, &file) == 0)
    for (int i = 0; i < 2; i++)
      is[i] = file.st_dev == probe.session->streams[i].device &&
              file.st_ino == probe.session->streams[i].inode;
  errno = saved;
  if (fd > STDERR_FILENO && !is[0] && !is[1])
    stream_fds[fd] = false;
  return is[1] && (fd == STDERR_FILENO || !is[0]) ? OUTPUT_STDERR : is[0] ? OUTPUT_STDOUT : 0;
}

static void record_output(unsigned stream, const char *bytes, size_t size) {
  for (size_t done = 0; done < size; done += CHUNK) {
    struct record record = {.type = RECORD_OUTPUT,
                            .flags = (uint16_t)stream,
                            .length = (uint16_t)(size - done < CHUNK ? size - done : CHUNK)};
    emit(NULL, &record, bytes + done);
  }
}

static bool is_taken(unsigned stream) {
  return stream && probe.session->takes_output;
}

static __attribute__((noinline)) ssize_t write_stream(int fd, const void *bytes, size_t size) {
  unsigned stream = stream_of(fd);
  ssize_t written = is_taken(stream) ? (ssize_t)size : NEXT(write)(fd, bytes, size);
  if (stream && written > 0)
    record_output(stream, bytes, (size_t)written);
  return written;
}

static __attribute__((noinline)) ssize_t writev_stream(int fd, const struct iovec *parts,
                                                       int count) {
  unsigned stream = stream_of(fd);
  ssize_t written = is_taken(stream) ? SSIZE_MAX : NEXT(writev)(fd, parts, count);
  if (!stream || written <= 0)
    return written;
  size_t done = 0;
  for (int i = 0; i < count; i++) {
    size_t left = (size_t)written - done;
    size_t size = parts[i].iov_len < left ? parts[i].iov_len : left;
    record_output(stream, parts[i].iov_base, size);
    done += size;
  }
  return (ssize_t)done;
}

/* A write to a socket is a jump, and leaves no frame to return through. */
EXPORT ssize_t write(int fd, const void *bytes, size_t size) {
  return may_be_stream(fd) ? write_stream(fd, bytes, size) : NEXT(write)(fd, bytes, size);
}

EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
  return may_be_stream(fd) ? writev_stream(fd, parts, count) : NEXT(writev)(fd, parts, count);
}

static size_t buffered(void) {
  return (size_t)(stdout->_IO_write_ptr - stdout->_IO_write_base);
}

/* A line belongs to the callback that printed it, not to the one that filled the buffer. */
void output_peek(void) {
  static unsigned stream; /* all of one buffer goes to one place, so one fstat will do */
  size_t size = buffered(), done = peeked;
  if (size && !done)
    stream = stream_of(stdout->_fileno);
  if (stream && size > done)
    record_output(stream, stdout->_IO_write_base + done, size - done);
  peeked = size;
  atomic_store_explicit(&probe.recorded_position, stdout->_IO_write_ptr, memory_order_relaxed);
}

/* For putchar_unlocked and its like, which put bytes in the buffer without a call. */
static void peek_unless_busy(void) {
  if (ftrylockfile(stdout) == 0) {
    output_peek();
    funlockfile(stdout);
  }
}

static ssize_t (*stdio_write)(FILE *, const void *, ssize_t);

static ssize_t on_stdio_write(FILE *file, const void *bytes, ssize_t size) {
  unsigned stream = stream_of(file->_fileno);
  size_t skip = 0;
  if (file == stdout && bytes == file->_IO_write_base) {
    skip = peeked;
    peeked = 0;
  }
  ssize_t written = is_taken(stream) ? size : stdio_write(file, bytes, size);
  if (stream && written > (ssize_t)skip)
    record_output(stream, (const char *)bytes + skip, (size_t)written - skip);
  return written;
}

static int is_read_only(struct dl_phdr_info *object, size_t size, void *address) {
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    if (segment->p_type == PT_GNU_RELRO &&
        (uintptr_t)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
      return 1;
  }
  return 0;
}

/* glibc's stdio does not call write() through the dynamic linker, but through this table. */
static void hook_stdio_table(const char *name) {
  enum { TABLE_SLOTS = 21 };
  function *table = (function *)dlsym(RTLD_NEXT, name);
  uintptr_t page_size = (uintptr_t)getpagesize();
  for (int i = 0; table && stdio_write && i < TABLE_SLOTS; i++) {
    void *page = (void *)((uintptr_t)&table[i] & ~(page_size - 1));
    if (table[i] != FN(stdio_write) || mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)
      continue;
    table[i] = FN(on_stdio_write);
    if (dl_iterate_phdr(is_read_only, (void *)&table[i]))
      mprotect(page, page_size, PROT_READ);
  }
}

void output_watch_fd(int fd) {
  if (fd >= 0 && fd < FD_LIMIT)
    stream_fds[fd] = true;
}

void output_start(void) {
  stdio_write = (ssize_t(*)(FILE *, const void *, ssize_t))dlsym(RTLD_NEXT, "_IO_file_write");
  hook_stdio_table("_IO_file_jumps");
  hook_stdio_table("_IO_wfile_jumps");
  output_watch_fd(STDOUT_FILENO);
  output_watch_fd(STDERR_FILENO);
  probe.record_output = peek_unless_busy;
  probe.stdout_position = &stdout->_IO_write_ptr;
  output_is_watched = true;
}

void output_after_fork(void) {
  peeked = 0; /* if the child flushes its copy of the buffer, those lines do appear twice */
}
