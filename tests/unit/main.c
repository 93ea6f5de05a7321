/* Runs one file's tests, and reports in TAP. */
#include "suite.h"

int main(void) {
  Suite *suite = suite_create("uvtrace");
  TCase *tests = tcase_create("unit");
  tcase_set_timeout(tests, 120);
  for (const TTest **test = unit_tests(); *test; test++)
    tcase_add_test(tests, *test);
  suite_add_tcase(suite, tests);
  SRunner *runner = srunner_create(suite);
  srunner_set_tap(runner, "-");
  srunner_run_all(runner, CK_SILENT);
  int failed = srunner_ntests_failed(runner);
  srunner_free(runner);
  return failed != 0;
}
