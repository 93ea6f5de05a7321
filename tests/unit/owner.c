/* Whose code a path holds. */
#include "names/owner.h"

#include "suite.h"

START_TEST(a_binary_is_the_users_unless_it_lies_where_packages_are_installed)
  {
    static const char *const users[] = {
        "/opt/x/server",      "/libuv.so-test/server",     "/library/server", "/usr/src/app/server",
        "/home/a/lib/own.so", "/srv/my_node_modules/a.so", "/binary"};
    static const char *const installed[] = {"/usr/bin/nvim", "/lib64/libm.so.6", "[vdso]",
                                            "/srv/node_modules/a/build/a.node"};
    for (size_t i = 0; i < sizeof users / sizeof *users; i++)
      ck_assert_msg(!is_installed_binary(users[i]), "%s", users[i]);
    for (size_t i = 0; i < sizeof installed / sizeof *installed; i++)
      ck_assert_msg(is_installed_binary(installed[i]), "%s", installed[i]);
  }
END_TEST

START_TEST(a_header_is_the_users_unless_it_comes_from_another_project)
  {
    ck_assert(!is_installed_source("f", "/p/include/a.h", "/p/src/a.c"));
    ck_assert(!is_installed_source("f", "/vendor/p/a.h", "/vendor/p/a.c"));
    ck_assert(!is_installed_source("f", "/p/vendors/a.h", "/p/a.c"));
    ck_assert(!is_installed_source("mystd::f", "/usr/src/app/a.c", "/usr/src/app/a.c"));
    ck_assert(is_installed_source("f", "/p/vendor/w/a.h", "/p/src/a.c"));
    ck_assert(is_installed_source("f", "/usr/include/w/a.h", NULL));
    ck_assert(is_installed_source("uvw::loop::run", "/p/loop.cpp", "/p/loop.cpp"));
  }
END_TEST

UNIT_TESTS(a_binary_is_the_users_unless_it_lies_where_packages_are_installed,
           a_header_is_the_users_unless_it_comes_from_another_project)
