/* Replaces the first instruction of an arm64 function with a branch, and keeps it callable. */
#include "arch/patch.h"

#include <stdbool.h>
#include <string.h>

const size_t arch_jump_size = sizeof(uint32_t), arch_jump_reach = 128 << 20;

enum { OP_B = 0x14000000, OP_LOAD_LITERAL = 0x58000000, X16 = 16, X17 = 17, LINK_REGISTER = 30 };
enum { MOVED_OFFSET = 32 };

/* Where an instruction keeps a signed distance, counted in instructions. */
struct field {
  unsigned shift, width;
};

static const struct field BRANCH = {0, 26}, NEARBY = {5, 19}, TEST_BIT = {5, 14};

static int64_t read_field(uint32_t instruction, struct field field) {
  int64_t value = instruction >> field.shift & ((1U << field.width) - 1);
  return value >> (field.width - 1) ? value - ((int64_t)1 << field.width) : value;
}

static uint32_t with_field(uint32_t instruction, struct field field, int64_t value) {
  uint32_t mask = ((1U << field.width) - 1) << field.shift;
  return (instruction & ~mask) | ((uint32_t)value << field.shift & mask);
}

/* False if `to` is out of reach. */
static bool write_branch(uint32_t *at, const void *to) {
  int64_t distance = ((intptr_t)to - (intptr_t)at) / (intptr_t)sizeof *at;
  *at = with_field(OP_B, BRANCH, distance);
  return read_field(*at, BRANCH) == distance;
}

void arch_write_jump(uint8_t *at, const uint8_t *to) {
  write_branch((uint32_t *)(void *)at, to);
}

/* Writes a load of `value` into a register. The value is kept `distance` instructions later. */
static void write_load(uint32_t *at, unsigned target, uint64_t value, int distance) {
  *at = with_field(OP_LOAD_LITERAL | target, NEARBY, distance);
  memcpy(at + distance, &value, sizeof value);
}

/* The address that adr or adrp computes. */
static uint64_t computed_address(const uint32_t *at) {
  enum { PAGE = 4096 };
  uint64_t distance = (uint64_t)(read_field(*at, NEARBY) * 4 + (*at >> 29 & 3));
  return *at >> 31 ? ((uintptr_t)at / PAGE + distance) * PAGE : (uintptr_t)at + distance;
}

/* Writes code at `out` that does what the instruction at `from` does, and then goes on after it. */
static bool move_instruction(uint32_t *out, const uint32_t *from) {
  uint32_t instruction = *from;
  bool tests_bit = (instruction & 0x7e000000) == 0x36000000;
  if ((instruction & 0xfc000000) == OP_B)
    return write_branch(out, from + read_field(instruction, BRANCH));
  if ((instruction & 0xfc000000) == 0x94000000) { /* bl, which must return into the function */
    write_load(out, LINK_REGISTER, (uintptr_t)(from + 1), 2);
    return write_branch(out + 1, from + read_field(instruction, BRANCH));
  }
  if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000 ||
      tests_bit) { /* b.cond; cbz and cbnz; tbz and tbnz */
    struct field field = tests_bit ? TEST_BIT : NEARBY;
    *out = with_field(instruction, field, 2);
    return write_branch(out + 1, from + 1) &&
           write_branch(out + 2, from + read_field(instruction, field));
  }
  /* A load from a nearby literal; and blr, which would return to where no unwind table covers. */
  if ((instruction & 0x3b000000) == 0x18000000 || (instruction & 0xfee00000) == 0xd6200000)
    return false;
  if ((instruction & 0x1f000000) == 0x10000000) /* adr and adrp */
    write_load(out, instruction & 31, computed_address(from), 2);
  else
    *out = instruction;
  return write_branch(out + 1, from + 1);
}

/* A stub is `ldr x16, wrapper; ldr x17, entry; br x17`, those two addresses, and then the moved
 * instruction. Any call may change these two registers. */
const char *arch_build_stub(struct patch *patch, uint8_t *stub) {
  uint32_t *code = (uint32_t *)(void *)stub;
  write_load(code, X16, patch->wrapper, 4);
  write_load(code + 1, X17, patch->entry, 5);
  code[2] = 0xd61f0000 | X17 << 5;
  patch->original = (uintptr_t)(stub + MOVED_OFFSET);
  bool moved = move_instruction((uint32_t *)patch->original, (const void *)patch->body.start);
  return moved ? NULL : "starts with an instruction that cannot be moved";
}
