/* Holds a recording to a size, by replacing it now and then with its newer part.
 *
 * The newer part needs the names and live objects of the moment at which it begins. They come from
 * a model that reads the file back, some way behind its end. That reading starts only when a cut
 * is in sight, so a recording with room to spare pays nothing for it. */
#include "recording/window.h"

#include "base/errors.h"
#include "base/files.h"
#include "recording/encoder.h"
#include "recording/reader.h"
#include "recording/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* Each cut copies half of the window, and the program may have to wait for that. */
enum { DISK_WINDOW_MAX = 256 << 20 };

/* How many times as fast as the writing the reading back may have to be. */
enum { CATCH_UP_RATE = 3 };

struct window {
  const char *path;
  uint64_t limit;      /* --keep-last, or the size at the first cut; 0 for none */
  uint64_t size;       /* `limit`, or less if the disk demands it */
  uint64_t cut_at;     /* the file's length that calls for the next cut */
  uint64_t next_check; /* the file's length at which the disk is asked again */
  uint64_t state_size; /* of the saved state at the start of the file */
  bool has_told_of_disk;

  struct reader reader;
  struct model *model;          /* as of the reader's offset; NULL until the reading starts */
  struct sealed_blocks sources; /* as many of the SOURCE records so far as deserve the room */
};

struct window *window_new(const char *path, uint64_t keep_last) {
  struct window *window = NEW(struct window);
  window->path = path;
  window->limit = window->size = keep_last;
  return window;
}

uint64_t window_size(const struct window *window) {
  return window->size ? window->size : DISK_WINDOW_MAX;
}

/* During a cut, the disk holds the file and a copy of up to three quarters of the window. */
static void plan(struct window *window, const struct recording_file *file) {
  uint64_t allowance = disk_allowance(file->fd, file->header.length);
  uint64_t wanted = window->limit ? window->limit : DISK_WINDOW_MAX;
  window->size = MAX(MIN(wanted, allowance / 2), KEEP_LAST_MIN);
  window->cut_at = window->limit ? window->size : MAX(allowance, 2 * window->size) - window->size;
  window->next_check = file->header.length + DISK_CHECK_STEP;
}

static void take_record(void *context, const struct record *record, const char *text) {
  struct window *window = context;
  struct sealed_blocks *sources = &window->sources;
  if (record->type != RECORD_SOURCE) {
    model_add_record(window->model, record, text);
  } else if (sources->bytes.length + record->length <= window->size / 8) {
    sealed_blocks_add(sources, record, text);
    seal_block(&sources->encoder, &sources->bytes);
  }
}

/* Reads whole blocks, until the reader is at `offset` or just past it. */
static bool read_back_to(struct window *window, const struct recording_file *file,
                         uint64_t offset) {
  if (!window->model) {
    int fd = open_again(file->fd, O_RDONLY);
    if (fd < 0)
      return false;
    window->model = model_new();
    if (!reader_open(&window->reader, fd, window->path))
      return errno = EIO, false;
  }
  window->reader.limit = offset;
  errno = EIO;
  return reader_feed_sink(&window->reader, (struct record_sink){take_record, window}, UINT64_MAX);
}

static void save_state(const struct window *window, struct sealed_blocks *state) {
  state->bytes.length = 0;
  model_save(window->model, (struct record_sink){sealed_blocks_add, state});
  seal_block(&state->encoder, &state->bytes);
  append_bytes(&state->bytes, window->sources.bytes.data, window->sources.bytes.length);
}

/* Puts a file with `state` and what has not been read back in the old one's place, wherever that
 * has been moved to. Readers keep the old file. */
static bool replace_file(struct window *window, struct recording_file *file,
                         const struct buffer *state) {
  struct new_file replacement;
  char *path = path_of_fd(file->fd);
  bool is_done = new_file_open(&replacement, path);
  free(path);
  struct recording_file newer = {.fd = replacement.fd, .header = file->header};
  uint64_t end = file->header.length, kept_from = sizeof newer.header + state->length;
  newer.header.length = kept_from + end - window->reader.offset;
  is_done =
      is_done && recording_file_begin(&newer) && write_fully(newer.fd, state->data, state->length);
  for (off_t at = (off_t)window->reader.offset; is_done && (uint64_t)at < end;)
    is_done = sendfile(newer.fd, window->reader.fd, &at, end - (uint64_t)at) > 0;
  int read_fd = is_done ? open_again(newer.fd, O_RDONLY) : -1;
  is_done = read_fd >= 0 && new_file_commit(&replacement);

  int error = errno;
  new_file_forget(&replacement);
  close(is_done ? file->fd : newer.fd);
  close(is_done ? window->reader.fd : read_fd);
  if (is_done) {
    *file = newer;
    window->reader.fd = read_fd;
    window->reader.offset = (uint64_t)lseek(read_fd, (off_t)kept_from, SEEK_SET);
  }
  errno = error;
  return is_done;
}

static uint64_t all_but_last(const struct recording_file *file, uint64_t bytes) {
  return file->header.length - MIN(file->header.length, bytes);
}

static bool cut(struct window *window, struct recording_file *file) {
  struct sealed_blocks state = {0};
  bool is_done = read_back_to(window, file, all_but_last(file, window->size / 2));
  if (is_done)
    save_state(window, &state);
  /* A large state leaves less room for events. */
  if (is_done && state.bytes.length > window->size / 4) {
    uint64_t room = window->size - MIN(window->size, state.bytes.length);
    is_done = read_back_to(window, file, all_but_last(file, room / 2));
    save_state(window, &state);
  }
  is_done = is_done && replace_file(window, file, &state.bytes);
  window->state_size = state.bytes.length;
  sealed_blocks_free(&state);
  return is_done;
}

/* Spreads the reading back over the writing that is left before the cut. */
static bool keep_pace(struct window *window, const struct recording_file *file, size_t coming) {
  uint64_t goal = all_but_last(file, window->size / 2), done = window->reader.offset;
  uint64_t lag = goal - MIN(goal, done);
  uint64_t room = window->cut_at - MIN(window->cut_at - 1, file->header.length);
  if (!lag || (!window->limit && lag / CATCH_UP_RATE < room))
    return true;
  return read_back_to(window, file,
                      window->limit ? goal : MIN(goal, done + (lag / room + 1) * coming));
}

static void tell_of_disk(struct window *window) {
  if (window->size == window->limit || window->has_told_of_disk)
    return;
  window->has_told_of_disk = true;
  tell("the disk is nearly full, so from now on %s keeps only the end of the run, in %llu kB",
       window->path, (unsigned long long)(window->size / 1000));
}

void window_make_room(struct window *window, struct recording_file *file, size_t coming) {
  uint64_t length = file->header.length;
  if (length + coming >= window->next_check)
    plan(window, file);
  /* If the state alone nearly fills the window, cutting after every block would gain nothing. */
  uint64_t worthwhile = window->state_size + window->state_size / 8;
  if (length + coming <= MAX(window->cut_at, worthwhile)) {
    file->error = keep_pace(window, file, coming) ? 0 : errno;
  } else if (cut(window, file)) {
    tell_of_disk(window);
    window->limit = window->limit ? window->limit : window->size;
    window->next_check = 0;
  } else {
    file->error = errno;
  }
}

void window_close(struct window *window, const struct recording_file *file) {
  if (file->header.length > window->size && window->state_size > window->size / 2)
    tell("%s is larger than %llu kB, because its names and live objects alone take %llu kB",
         window->path, (unsigned long long)(window->size / 1000),
         (unsigned long long)(window->state_size / 1000));
  if (window->model) {
    model_free(window->model);
    reader_free(&window->reader);
    close(window->reader.fd);
  }
  sealed_blocks_free(&window->sources);
  free(window);
}
