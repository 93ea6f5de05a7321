/* uvtrace diff */
#include "cli/cli.h"
#include "recording/reader.h"
#include "text/text.h"
#include "views/diff_rows.h"

enum { WINDOW = 256, CONTEXT = 3, SHOWN_MAX = 60 };

/* The next rows of one thread in one recording. */
struct side {
  const char *path;
  struct rows rows;
  struct thread_rows *thread_rows;
  struct row window[WINDOW];
  size_t first, count;
};

struct comparison {
  struct side sides[2];
  struct row context[CONTEXT]; /* the equal rows since the last one printed */
  size_t equal_run, shown, limit;
  bool differs, has_heading, colour;
};

static inline struct row *row_at(struct side *side, size_t index) {
  while (side->count <= index && side->count < WINDOW &&
         rows_next(&side->rows, side->thread_rows,
                   &side->window[(side->first + side->count) % WINDOW]))
    side->count++;
  return index < side->count ? &side->window[(side->first + index) % WINDOW] : NULL;
}

static void print_row(struct comparison *comparison, char sign, const struct row *row) {
  const char *colour = !comparison->colour || sign == ' ' ? ""
                       : sign == '-'                      ? COLOUR_RED
                                                          : COLOUR_GREEN;
  struct buffer text = {0};
  append_row(&text, row);
  printf("%s%c %s%s\n", colour, sign, buffer_text(&text), *colour ? COLOUR_OFF : "");
  buffer_free(&text);
}

static void drop_row(struct side *side) {
  side->first = (side->first + 1) % WINDOW;
  side->count--;
}

static void take_equal(struct comparison *comparison) {
  struct row *row = row_at(&comparison->sides[0], 0);
  struct row *slot = &comparison->context[comparison->equal_run++ % CONTEXT], spare = *slot;
  *slot = *row;
  *row = spare;
  drop_row(&comparison->sides[0]);
  drop_row(&comparison->sides[1]);
}

static void take_different(struct comparison *comparison, int which) {
  struct side *side = &comparison->sides[which];
  if (!comparison->has_heading)
    printf("\n%s:\n", buffer_text(&side->thread_rows->name));
  if (comparison->equal_run > CONTEXT)
    printf("  ...\n");
  for (size_t i = comparison->equal_run - MIN(comparison->equal_run, CONTEXT);
       i < comparison->equal_run; i++)
    print_row(comparison, ' ', &comparison->context[i % CONTEXT]);
  print_row(comparison, which ? '+' : '-', row_at(side, 0));
  drop_row(side);
  comparison->equal_run = 0;
  comparison->shown++;
  comparison->differs = comparison->has_heading = true;
}

static bool lines_up(struct comparison *comparison, size_t a, size_t b) {
  const struct row *left = row_at(&comparison->sides[0], a),
                   *right = row_at(&comparison->sides[1], b);
  return left && right && left->facts.key == right->facts.key;
}

/* The fewest rows to skip before the two sides line up again. */
static void find_skips(struct comparison *comparison, size_t skips[2]) {
  for (size_t total = 1; total < WINDOW; total++) {
    for (skips[1] = 0; skips[1] <= total; skips[1]++) {
      skips[0] = total - skips[1];
      if (lines_up(comparison, skips[0], skips[1]))
        return;
    }
  }
  skips[0] = MIN(comparison->sides[0].count, WINDOW / 16);
  skips[1] = MIN(comparison->sides[1].count, WINDOW / 16);
}

static void compare_threads(struct comparison *comparison, struct thread_rows *left,
                            struct thread_rows *right) {
  struct side *sides = comparison->sides;
  sides[0].thread_rows = left;
  sides[1].thread_rows = right;
  sides[0].count = sides[1].count = comparison->equal_run = 0;
  comparison->has_heading = false;
  while ((row_at(&sides[0], 0) || row_at(&sides[1], 0)) && comparison->shown < comparison->limit) {
    size_t skips[2] = {1, 1};
    if (!lines_up(comparison, 0, 0)) {
      row_at(&sides[0], WINDOW);
      row_at(&sides[1], WINDOW);
      find_skips(comparison, skips);
    } else if (row_at(&sides[0], 0)->facts.repeats == row_at(&sides[1], 0)->facts.repeats) {
      take_equal(comparison);
      continue;
    }
    for (int which = 0; which < 2; which++)
      while (skips[which]--)
        take_different(comparison, which);
  }
  for (int which = 0; which < 2; which++)
    if (sides[which].thread_rows)
      buffer_free(&sides[which].thread_rows->reading);
}

static void compare(struct comparison *comparison) {
  struct rows *left = &comparison->sides[0].rows, *right = &comparison->sides[1].rows;
  for (struct thread_rows *own = left->threads; own; own = own->hh.next)
    compare_threads(comparison, own, rows_find_thread(right, own->process, own->thread));
  for (struct thread_rows *own = right->threads; own; own = own->hh.next)
    if (!rows_find_thread(left, own->process, own->thread))
      compare_threads(comparison, NULL, own);
  if (comparison->shown >= comparison->limit)
    puts("\nThere may be more differences; --all shows them.");
  if (!comparison->differs)
    puts("\nThe two runs do the same things in the same order.");
}

static void read_second(void *context) {
  struct side *side = context;
  rows_read(&side->rows, side->path, 0);
}

static void read_both(struct comparison *comparison, char **paths) {
  uv_thread_t thread;
  comparison->sides[1].path = paths[1];
  int error = uv_thread_create(&thread, read_second, &comparison->sides[1]);
  if (error)
    fail("cannot start a thread: %s", uv_strerror(error));
  rows_read(&comparison->sides[0].rows, paths[0], READ_WITH_PROGRESS);
  uv_thread_join(&thread);
}

static int run(int argc, char **argv) {
  static const struct option options[] = {FLAG("all", OPTION_ALL), END_OF_OPTIONS};
  struct comparison *comparison = NEW(struct comparison);
  comparison->colour = wants_colour(stdout);
  comparison->limit = SHOWN_MAX;
  while (next_option(&diff_command, argc, argv, ":h", options) != -1)
    comparison->limit = SIZE_MAX;
  take_operands(&diff_command, argc, argv, 2, 2);

  read_both(comparison, argv + optind);
  struct buffer heading = {0};
  for (int which = 0; which < 2; which++) {
    struct rows *rows = &comparison->sides[which].rows;
    append(&heading, which ? "+++ " : "--- ");
    append_safe(&heading, argv[optind + which]);
    append_format(&heading, "  %s\n", buffer_text(&rows->libuv));
  }
  buffer_write(&heading, stdout);
  compare(comparison);

  int status = comparison->differs ? STATUS_DIFFERS : 0;
  for (int which = 0; which < 2; which++) {
    rows_free(&comparison->sides[which].rows);
    for (size_t i = 0; i < WINDOW; i++)
      buffer_free(&comparison->sides[which].window[i].text);
  }
  for (size_t i = 0; i < CONTEXT; i++)
    buffer_free(&comparison->context[i].text);
  buffer_free(&heading);
  free(comparison);
  return status;
}

const struct command diff_command = {
    "diff", "Show where two runs part ways, ignoring times, addresses and pids", "[--all] A B",
    "  --all                every difference, not just the first ones\n"
    "\nexample:\n"
    "  uvtrace record -o old.uvt timer-order\n"
    "  uvtrace record -o new.uvt --libuv /opt/libuv-1.52 timer-order\n"
    "  uvtrace diff old.uvt new.uvt\n",
    run};
