/* The libc functions whose arguments the preload looks at before they run; see each observed.S.
 * X(name, number). Both C and assembly include this. */
#pragma once

#define OBSERVED_MAP(X) X(vfork, 0) X(_Fork, 1) X(clone, 2) X(prctl, 3) X(syscall, 4)
