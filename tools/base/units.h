/* Times are in nanoseconds. */
#pragma once

#include <stdint.h>

#define MS UINT64_C(1000000)
