/* How much of a disk a recording may take. A full disk harms the traced program, and every other.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The smallest size that a recording can be held to. */
enum { KEEP_LAST_MIN = 64 << 10 };

/* The disk is asked again whenever this much has been written. */
enum { DISK_CHECK_STEP = 16 << 10 };

/* The most bytes that a file may take on the disk of `fd`, where it has `taken` already. Even a
 * disk that is into its reserve allows a little. UINT64_MAX if the disk does not tell its size. */
uint64_t disk_allowance(int fd, uint64_t taken);
