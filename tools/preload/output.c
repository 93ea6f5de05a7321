/* Tells the recorder what the program writes to the command's standard output and error.
 *
 * The real write always happens first, and only the bytes that it accepted are recorded. Of text
 * that waits in stdout's buffer the recorder learns the position alone, because that text may yet
 * go somewhere else, or nowhere. */
#include "preload/output.h"

#include "preload/checks/checks.h"
#include "preload/output_notes.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

FILE *watched_stdout;

/* How much of stdout's buffer the recorder knows of. It changes under stdout's lock. */
static size_t noted_size;
static size_t inherited_size; /* how much of it the parent had printed before the fork */

static void emit_output(unsigned flags, const void *text, size_t length) {
  run_forget_abandoned(CALLER_FRAME());
  struct record record = {
      .type = RECORD_OUTPUT, .flags = (uint16_t)flags, .length = (uint16_t)length};
  emit(NULL, &record, text);
}

/* Under `run` the bytes can reach the recorder's pipe before their record reaches the ring. */
static void begin_write(unsigned flags) {
  if (preload.session->takes_output)
    emit_output(flags | NOTE_WRITE_BEGINS, NULL, 0);
}

static __attribute__((noinline)) bool all_is_readable(const char *bytes, size_t size) {
  size_t at = 0;
  while (at < size && is_readable(bytes + at, MIN(size - at, SMALLEST_PAGE)))
    at += SMALLEST_PAGE;
  return at >= size;
}

/* Records the bytes of one part of a write, of which `*left` are still to be recorded. */
static inline __attribute__((always_inline)) void emit_part(unsigned flags, const char *bytes,
                                                            size_t size, size_t *left) {
  enum { CHUNK = 16 << 10 };
  /* /dev/null accepts bytes without reading them, so they need not exist. */
  if (size && preload.session->streams[flags & OUTPUT_STDERR ? 1 : 0].is_null &&
      !all_is_readable(bytes, MIN(size, *left))) {
    *left -= MIN(size, *left);
    return;
  }
  for (size_t length; (length = MIN(MIN(size, *left), CHUNK)); size -= length, bytes += length) {
    *left -= length;
    emit_output(flags | (*left ? NOTE_WRITE_CONTINUES : 0), bytes, length);
  }
}

/* It is inline to save a frame: this may run on a small signal stack. */
static inline __attribute__((always_inline)) void
end_write(unsigned flags, const struct iovec *parts, int count, ssize_t written) {
  size_t left = written > 0 ? (size_t)written : 0;
  if (!left)
    emit_output(flags, NULL, 0);
  for (int i = 0; left && i < count; i++)
    emit_part(flags, parts[i].iov_base, parts[i].iov_len, &left);
}

static __attribute__((noinline)) ssize_t write_stream(unsigned stream, int fd, const void *bytes,
                                                      size_t size) {
  begin_write(stream);
  ssize_t written = NEXT(write)(fd, bytes, size);
  end_write(stream, &(struct iovec){(void *)bytes, size}, 1, written);
  return written;
}

static __attribute__((noinline)) ssize_t writev_stream(unsigned stream, int fd,
                                                       const struct iovec *parts, int count) {
  begin_write(stream);
  ssize_t written = NEXT(writev)(fd, parts, count);
  end_write(stream, parts, count, written);
  return written;
}

/* A write to a socket is a jump, and leaves no frame to return through. */
EXPORT ssize_t write(int fd, const void *bytes, size_t size) {
  unsigned stream = stream_of(fd);
  return stream ? write_stream(stream, fd, bytes, size) : NEXT(write)(fd, bytes, size);
}

EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
  unsigned stream = stream_of(fd);
  return stream ? writev_stream(stream, fd, parts, count) : NEXT(writev)(fd, parts, count);
}

EXPORT int isatty(int fd) {
  int result = NEXT(isatty)(fd);
  if (!result && stream_of(fd) == OUTPUT_STDOUT && preload.session->stdout_is_terminal)
    emit_output(NOTE_ASKED_FOR_TERMINAL, NULL, 0);
  return result;
}

static void drop_positions(void) {
  if (noted_size)
    emit_output(NOTE_BUFFER_DROPPED, NULL, 0);
  noted_size = inherited_size = 0;
}

/* A line belongs to the callback that printed it, not to the one that filled the buffer. */
void output_note_buffer(void) {
  const FILE *file = watched_stdout;
  size_t size = (size_t)(file->_IO_write_ptr - file->_IO_write_base);
  if (size < noted_size) /* libc has dropped it without a write */
    drop_positions();
  if (size > noted_size && stream_of(file->_fileno)) {
    run_forget_abandoned(CALLER_FRAME());
    struct buffer_position position = {(unsigned)noted_size, (unsigned)size,
                                       (unsigned)inherited_size, this_thread.depth > 0};
    emit_output(NOTE_BUFFER_GREW, &position, sizeof position);
    noted_size = size;
  }
  atomic_store_explicit(&preload.recorded_position, file->_IO_write_ptr, memory_order_relaxed);
}

/* Without this, text that is printed next would be taken for the text that is dropped. */
EXPORT void __fpurge(FILE *file) {
  if (file == watched_stdout)
    drop_positions();
  NEXT(__fpurge)(file);
}

/* For putchar_unlocked and its like, which put bytes in the buffer without a call. */
void output_note_buffer_unless_busy(void) {
  if (ftrylockfile(watched_stdout) == 0) {
    output_note_buffer();
    funlockfile(watched_stdout);
  }
}

static ssize_t (*stdio_write)(FILE *, const void *, ssize_t);
static int (*stdio_close)(FILE *);

static ssize_t on_stdio_write(FILE *file, const void *bytes, ssize_t size) {
  unsigned stream = stream_of(file->_fileno);
  bool is_buffer = file == watched_stdout && bytes == file->_IO_write_base;
  if (file == watched_stdout && !(is_buffer && stream))
    drop_positions();
  if (!stream)
    return stdio_write(file, bytes, size);
  unsigned flags = stream | (is_buffer ? NOTE_FROM_BUFFER : 0);
  begin_write(flags);
  ssize_t written = stdio_write(file, bytes, size);
  end_write(flags, &(struct iovec){(void *)bytes, (size_t)size}, 1, written);
  if (is_buffer)
    noted_size = inherited_size = 0;
  return written;
}

static int on_stdio_close(FILE *file) {
  descriptor_forget(file->_fileno);
  fds_before_close((unsigned)file->_fileno, (unsigned)file->_fileno, CALLER_SITE());
  return stdio_close(file);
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

/* glibc's stdio does not call write and close through the dynamic linker, but through tables. */
static void replace_in_table(const char *name, function original, function replacement) {
  enum { TABLE_SLOTS = 21 };
  function *table = (function *)dlsym(RTLD_NEXT, name);
  uintptr_t page_size = (uintptr_t)getpagesize();
  for (int i = 0; table && original && i < TABLE_SLOTS; i++) {
    void *page = (void *)((uintptr_t)&table[i] & ~(page_size - 1));
    if (table[i] != original || mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)
      continue;
    table[i] = replacement;
    if (dl_iterate_phdr(is_read_only, (void *)&table[i]))
      mprotect(page, page_size, PROT_READ);
  }
}

void output_start(void) {
  static const char *const tables[] = {"_IO_file_jumps", "_IO_wfile_jumps"};
  descriptors_start();
  stdio_write = (__typeof__(stdio_write))dlsym(RTLD_NEXT, "_IO_file_write");
  stdio_close = (__typeof__(stdio_close))dlsym(RTLD_NEXT, "_IO_file_close");
  for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
    replace_in_table(tables[i], FN(stdio_write), FN(on_stdio_write));
    replace_in_table(tables[i], FN(stdio_close), FN(on_stdio_close));
  }
  /* Unlike a stream that another library may have put in `stdout`, this one is never freed. */
  FILE *file = watched_stdout = dlsym(RTLD_DEFAULT, "_IO_2_1_stdout_");
  /* libc would have chosen this itself, had `run` not put a pipe in the terminal's place. */
  if (preload.session->stdout_is_terminal && stream_of(file->_fileno) && !file->_IO_buf_base)
    setvbuf(file, NULL, _IOLBF, 0);
  preload.stdout_position = &file->_IO_write_ptr;
}

void output_after_fork(void) {
  noted_size = 0; /* if the child flushes its copy of the buffer, those lines do appear twice */
  if (watched_stdout)
    inherited_size = (size_t)(watched_stdout->_IO_write_ptr - watched_stdout->_IO_write_base);
}
