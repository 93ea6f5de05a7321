/* Reading another process's registers and code on x86-64. */
#pragma once

/* The registers to ask a perf event for: ARCH_REGISTER_COUNT of them. */
#define ARCH_PERF_REGISTERS UINT64_C(0xff01ff)

/* Puts them into DWARF's order. */
static inline void arch_order_perf_registers(const uint64_t given[ARCH_REGISTER_COUNT],
                                             uint64_t ordered[ARCH_REGISTER_COUNT]) {
  static const uint8_t from[] = {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8};
  for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++)
    ordered[i] = given[from[i]];
}

/* Whether the code seems to reach a field at this offset, of 128 or more, in some struct. */
static inline bool arch_code_has_offset(const uint8_t *code, size_t length, uint32_t offset) {
  return memmem(code, length, &offset, sizeof offset) != NULL;
}

/* The result of a function that only returns a constant, or 0. It is `mov $constant, %eax`. */
static inline uint32_t arch_returned_constant(const uint8_t *code, size_t length) {
  uint32_t constant = 0;
  const uint8_t *move =
      length > sizeof constant ? memchr(code, 0xb8, length - sizeof constant) : NULL;
  if (move)
    memcpy(&constant, move + 1, sizeof constant);
  return constant;
}
