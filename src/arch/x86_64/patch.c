/* Replaces the first five bytes of x86-64 functions with a jump, and keeps them callable. */
#include "arch/patch.h"

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <string.h>

enum { JUMP_SIZE = 5, MOVED_OFFSET = 32 };
enum { OP_JUMP = 0xe9 };

/* A jump reaches 2 GB; half is left for the data that a moved instruction refers to. */
const size_t arch_jump_size = JUMP_SIZE, arch_jump_reach = 1 << 30;

static ZydisDecoder decoder;

static bool decode(const uint8_t *at, ZydisDecodedInstruction *instruction) {
  return ZYAN_SUCCESS(
      ZydisDecoderDecodeInstruction(&decoder, NULL, at, ZYDIS_MAX_INSTRUCTION_LENGTH, instruction));
}

static const uint8_t *branch_target(const uint8_t *at, const ZydisDecodedInstruction *instruction) {
  return instruction->raw.imm[0].is_relative
             ? at + instruction->length + instruction->raw.imm[0].value.s
             : NULL;
}

/* Writes the distance from the end of the instruction, `trailing` bytes further on, to `to`. */
static uint8_t *write_offset(uint8_t *at, const uint8_t *to, size_t trailing) {
  int32_t offset = (int32_t)(to - (at + sizeof offset + trailing));
  /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): no function is at address 0 */
  memcpy(at, &offset, sizeof offset);
  return at + sizeof offset;
}

static uint8_t *write_branch(uint8_t *at, uint8_t opcode, const uint8_t *to) {
  *at = opcode;
  return write_offset(at + 1, to, 0);
}

/* A moved call must return into the function, where the unwind tables cover it:
 *   push [the return address]; jmp target */
static uint8_t *move_call(uint8_t *out, const uint8_t *target, const uint8_t *returns_to) {
  out[0] = 0xff;
  out[1] = 0x35;
  out = write_offset(out + 2, out + 6 + JUMP_SIZE, 0);
  out = write_branch(out, OP_JUMP, target);
  memcpy(out, (const void *)&returns_to, sizeof returns_to);
  return out + sizeof returns_to;
}

/* loop and jrcxz have no long form, and xbegin's target is not a plain jump. */
static bool is_movable(const ZydisDecodedInstruction *instruction) {
  unsigned group = instruction->opcode & 0xf0;
  return !instruction->raw.imm[0].is_relative || instruction->mnemonic == ZYDIS_MNEMONIC_CALL ||
         instruction->mnemonic == ZYDIS_MNEMONIC_JMP || group == 0x70 || group == 0x80;
}

/* Returns the end of the copy. */
static uint8_t *move_instruction(uint8_t *out, const uint8_t *from,
                                 const ZydisDecodedInstruction *instruction) {
  const uint8_t *target = branch_target(from, instruction), *next = from + instruction->length;
  if (!instruction->raw.imm[0].is_relative) {
    memcpy(out, from, instruction->length);
    if (instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
      write_offset(out + instruction->raw.disp.offset, next + instruction->raw.disp.value,
                   instruction->length - instruction->raw.disp.offset - sizeof(int32_t));
    return out + instruction->length;
  }
  if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL)
    return move_call(out, target, next);
  if (instruction->mnemonic == ZYDIS_MNEMONIC_JMP)
    return write_branch(out, OP_JUMP, target);
  *out = 0x0f; /* a conditional jump, in its long form */
  return write_branch(out + 1, 0x80 | (instruction->opcode & 0x0f), target);
}

static const char *move_prologue(const struct patch *patch, uint8_t *out) {
  const uint8_t *from = patch->body.start, *end = from + patch->body.size;
  ZydisDecodedInstruction instruction;
  for (; from < patch->body.start + JUMP_SIZE; from += instruction.length) {
    if (!decode(from, &instruction))
      return "starts with an unknown instruction";
    if (from >= end && instruction.mnemonic != ZYDIS_MNEMONIC_NOP &&
        instruction.mnemonic != ZYDIS_MNEMONIC_INT3)
      return "is too short to hold a jump";
    /* An indirect call would return into the stub, which has no unwind tables. */
    if (!is_movable(&instruction) ||
        (instruction.mnemonic == ZYDIS_MNEMONIC_CALL && !instruction.raw.imm[0].is_relative))
      return "starts with an instruction that cannot be moved";
    out = move_instruction(out, from, &instruction);
  }
  write_branch(out, OP_JUMP, from);
  return NULL;
}

static const char *check_jumps(const struct patch *patch, struct code_range range) {
  ZydisDecodedInstruction instruction;
  for (size_t i = 0; i < range.size; i += instruction.length) {
    if (!decode(range.start + i, &instruction))
      return "holds an unknown instruction";
    uintptr_t into =
        (uintptr_t)branch_target(range.start + i, &instruction) - (uintptr_t)patch->body.start;
    if (into > 0 && into < JUMP_SIZE)
      return "jumps back into its first five bytes";
  }
  return NULL;
}

/* A stub is `push [wrapper]; jmp [entry]`, those two addresses, and then the moved prologue. */
const char *arch_build_stub(struct patch *patch, uint8_t *stub) {
  static const uint8_t code[16] = {0xff, 0x35, 10, 0, 0, 0, 0xff, 0x25, 12, 0, 0, 0};
  const uintptr_t addresses[2] = {patch->wrapper, patch->entry};
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  memcpy(stub, code, sizeof code);
  memcpy(stub + sizeof code, addresses, sizeof addresses);
  patch->original = (uintptr_t)(stub + MOVED_OFFSET);
  const char *problem = check_jumps(patch, patch->body);
  problem = problem ? problem : check_jumps(patch, patch->cold);
  return problem ? problem : move_prologue(patch, stub + MOVED_OFFSET);
}

void arch_write_jump(uint8_t *at, const uint8_t *to) {
  write_branch(at, OP_JUMP, to);
}
