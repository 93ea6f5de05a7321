/* The thunks that libuv calls in place of callbacks. Each only adds its own number. */
#include "probe/probe.h"

/* clang-format off */
#define HEX1(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) \
                   X(n##8) X(n##9) X(n##a) X(n##b) X(n##c) X(n##d) X(n##e) X(n##f)
#define HEX2(X, n) HEX1(X, n##0) HEX1(X, n##1) HEX1(X, n##2) HEX1(X, n##3) \
                   HEX1(X, n##4) HEX1(X, n##5) HEX1(X, n##6) HEX1(X, n##7) \
                   HEX1(X, n##8) HEX1(X, n##9) HEX1(X, n##a) HEX1(X, n##b) \
                   HEX1(X, n##c) HEX1(X, n##d) HEX1(X, n##e) HEX1(X, n##f)
#define EACH_THUNK(X) HEX2(X, 0x0) HEX2(X, 0x1) HEX2(X, 0x2) HEX2(X, 0x3) \
                      HEX2(X, 0x4) HEX2(X, 0x5) HEX2(X, 0x6) HEX2(X, 0x7) \
                      HEX2(X, 0x8) HEX2(X, 0x9) HEX2(X, 0xa) HEX2(X, 0xb) \
                      HEX2(X, 0xc) HEX2(X, 0xd) HEX2(X, 0xe) HEX2(X, 0xf)
/* clang-format on */

#define DEFINE(n) \
  __attribute__((section("uvtrace_thunks"))) static void thunk_##n( \
      void *object, intptr_t b, intptr_t c, intptr_t d, intptr_t e) { \
    callback_dispatch(object, b, c, d, e, n); \
  }
EACH_THUNK(DEFINE)

#define LIST(n) FN(thunk_##n),
const function thunks[THUNK_COUNT] = {EACH_THUNK(LIST)};
