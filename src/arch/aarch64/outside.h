/* Reading another process's registers and code on arm64. The x86_64 file explains each name. */
#pragma once

#define ARCH_PERF_REGISTERS ((UINT64_C(1) << ARCH_REGISTER_COUNT) - 1)

static inline void arch_order_perf_registers(const uint64_t given[ARCH_REGISTER_COUNT],
                                             uint64_t ordered[ARCH_REGISTER_COUNT]) {
  memcpy(ordered, given, ARCH_REGISTER_COUNT * sizeof *ordered);
}

/* An `add` has the offset itself, and a 64-bit `ldr` or `str` has an eighth of it. */
static inline bool arch_code_has_offset(const uint8_t *code, size_t length, uint32_t offset) {
  for (uint32_t at = 0, word; at + sizeof word <= length; at += sizeof word) {
    memcpy(&word, code + at, sizeof word);
    if ((word & 0xfffffc00) == (0x91000000 | offset << 10) ||
        (word & 0xffbffc00) == (0xf9000000 | offset / 8 << 10))
      return true;
  }
  return false;
}

/* `movz w0` gives the low half, and `movk w0` the high one. */
static inline uint32_t arch_returned_constant(const uint8_t *code, size_t length) {
  uint32_t constant = 0;
  for (uint32_t at = 0, word; at + sizeof word <= length; at += sizeof word) {
    memcpy(&word, code + at, sizeof word);
    if ((word & 0xffe0001f) == 0x52800000)
      constant |= word >> 5 & 0xffff;
    else if ((word & 0xffe0001f) == 0x72a00000)
      constant |= (word >> 5 & 0xffff) << 16;
  }
  return constant;
}
