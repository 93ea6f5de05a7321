/* Chooses the header that holds everything that depends on the processor.
 *
 * Each folder here has the same files, which define the same names; x86_64 explains them. */
#pragma once

#if defined(__x86_64__) && defined(__LP64__)
#include "arch/x86_64/processor.h"
#elif defined(__aarch64__) && defined(__LP64__) && defined(__AARCH64EL__)
#include "arch/aarch64/processor.h"
#else
#error "uvtrace supports x86-64 and arm64. Another processor needs a folder in src/arch."
#endif
