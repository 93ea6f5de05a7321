/* Options that several commands take, and their values. */
#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>

int next_option(const struct command *command, int argc, char **argv, const char *letters,
                const struct option *options) {
  opterr = 0;
  int option = getopt_long(argc, argv, letters, options, NULL);
  if (option == 'h') {
    printf("usage: uvtrace %s %s\n\n%s.\n\n%s", command->name, command->usage, command->summary,
           command->help);
    exit(0);
  }
  if (option == ':')
    fail("%s needs a value; see uvtrace %s --help", argv[optind - 1], command->name);
  if (option == '?' && optopt > 0 && optopt < OPTION_JSON)
    fail("unknown option -%c; see uvtrace %s --help", optopt, command->name);
  if (option == '?')
    fail("unknown option %s; see uvtrace %s --help", argv[optind - 1], command->name);
  return option;
}

const char *take_operands(const struct command *command, int argc, char **argv, int least,
                          int most) {
  if (argc - optind < least || argc - optind > most)
    fail("too %s arguments; usage: uvtrace %s %s", argc - optind < least ? "few" : "many",
         command->name, command->usage);
  return argv[optind];
}

bool parse_view_option(struct view_options *view, int option) {
  bool *flag = option == OPTION_JSON      ? &view->json
               : option == OPTION_ALL     ? &view->text.lines.all
               : option == OPTION_NO_FOLD ? &view->text.lines.unfolded
                                          : NULL;
  if (flag)
    *flag = true;
  return flag;
}

struct unit {
  const char *name;
  double factor;
};

static uint64_t parse_quantity(const char *option, const char *value, const struct unit *units,
                               const char *example) {
  char *rest = (char *)value;
  double number = isdigit((unsigned char)*value) ? strtod(value, &rest) : -1;
  for (; number >= 0 && units->name; units++)
    if (strcasecmp(rest, units->name) == 0 && number * units->factor < (double)INT64_MAX)
      return (uint64_t)(number * units->factor);
  fail("%s takes a value such as %s, not '%s'", option, example, value);
}

uint64_t parse_duration(const char *option, const char *value) {
  static const struct unit units[] = {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {0}};
  return parse_quantity(option, value, units, "500us, 20ms or 1s");
}

uint64_t parse_size(const char *option, const char *value) {
  static const struct unit units[] = {
      {"", 1},         {"K", 1 << 10},  {"M", 1 << 20},  {"G", 1 << 30},
      {"KB", 1 << 10}, {"MB", 1 << 20}, {"GB", 1 << 30}, {0}};
  return parse_quantity(option, value, units, "500K, 64M or 1G");
}

static unsigned parse_phases(const char *value) {
  unsigned phases = 0;
  do {
    size_t length = strcspn(value, ",");
    enum step step = 0;
    while (step < STEP_NONE &&
           (strncmp(step_name(step), value, length) != 0 || step_name(step)[length]))
      step++;
    if (step == STEP_NONE)
      fail(
          "'%.*s' is not a phase; they are timers, pending, idle, prepare, poll, check and closing",
          (int)length, value);
    phases |= 1U << step;
    value += length;
  } while (*value++);
  return phases;
}

static bool take_number(const char **text, uint64_t *number) {
  if (!isdigit((unsigned char)**text))
    return false;
  errno = 0;
  *number = strtoull(*text, (char **)text, 10);
  return errno == 0;
}

static void parse_range(struct filter *filter, const char *value) {
  const char *at = value;
  bool has_first = take_number(&at, &filter->first);
  size_t separator = strspn(at, "-.:");
  at += separator;
  filter->last = separator ? UINT64_MAX : filter->first;
  bool has_last = separator && take_number(&at, &filter->last);
  if (*at || !(has_first || has_last) || filter->last < filter->first)
    fail("--iterations takes a number or a range such as 10-20, not '%s'", value);
  filter->has_range = true;
}

void parse_filter_option(struct filter *filter, int option, const char *value) {
  const char *at = value;
  uint64_t pid;
  filter->is_set = true;
  if (option == OPTION_PHASE)
    filter->phases |= parse_phases(value);
  else if (option == OPTION_OBJECT)
    filter->object = value;
  else if (option == OPTION_ITERATIONS)
    parse_range(filter, value);
  else if (option == OPTION_MIN_DURATION)
    filter->min_duration = parse_duration("--min-duration", value);
  else if (take_number(&at, &pid) && !*at && pid > 0 && pid <= INT_MAX)
    filter->pid = (int)pid;
  else
    fail("--process takes a process id, not '%s'", value);
}
