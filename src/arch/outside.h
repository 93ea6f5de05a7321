/* What `uvtrace inspect` must know about the processor to read another process. */
#pragma once

#include "arch/arch.h"

#if defined(__x86_64__)
#include "arch/x86_64/outside.h"
#elif defined(__aarch64__)
#include "arch/aarch64/outside.h"
#endif
