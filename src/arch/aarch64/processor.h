/* What uvtrace knows about arm64. The same file for x86_64 explains each name. */
#pragma once

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/user.h>

/* No counter is read directly: its rate differs fortyfold between machines, and on several the
 * kernel has to correct what it reads. CLOCK_MONOTONIC is used instead. */
#define ARCH_CYCLE_CLOCK_SOURCE "none"

static inline uint64_t arch_read_cycles(void) {
  return 0;
}

static inline void arch_prefetch_to_write(const char *address) {
  __builtin_prefetch(address, 1);
}

typedef jmp_buf arch_jump_buffer;
#define ARCH_SET_JUMP(buffer) _setjmp(buffer)
#define ARCH_JUMP(buffer) _longjmp(buffer, 1)

static inline void arch_pause(void) {
  __asm__ volatile("yield");
}

/* The second word of the frame record. Asking for the frame's address makes the compiler keep one.
 */
#define ARCH_RETURN_ADDRESS_SLOT() ((const uintptr_t *)__builtin_frame_address(0) + 1)

static inline uintptr_t arch_patched_caller(uintptr_t frame) {
  return ((const uintptr_t *)frame)[1];
}

static inline size_t arch_thunk_offset(size_t number) {
  return number * 12;
}

enum { ARCH_FRAME_POINTER = 29, ARCH_STACK_POINTER = 31, ARCH_PROGRAM_COUNTER = 32 };
enum { ARCH_REGISTER_COUNT = 33 };

static inline void arch_order_registers(const struct user_regs_struct *r,
                                        uint64_t ordered[ARCH_REGISTER_COUNT]) {
  memcpy(ordered, r->regs, sizeof r->regs);
  ordered[ARCH_STACK_POINTER] = r->sp;
  ordered[ARCH_PROGRAM_COUNTER] = r->pc;
}

/* Not possible: the result has replaced the call's first argument, and ptrace has no copy. */
static inline bool arch_restart_system_call(struct user_regs_struct *r) {
  return false;
}

/* Not known: the kernel has already set the registers back to before the call. */
static inline bool arch_was_waiting(const struct user_regs_struct *r) {
  return false;
}

static inline void arch_context_registers(const ucontext_t *context,
                                          uint64_t ordered[ARCH_REGISTER_COUNT]) {
  for (size_t i = 0; i < ARCH_STACK_POINTER; i++)
    ordered[i] = context->uc_mcontext.regs[i];
  ordered[ARCH_STACK_POINTER] = context->uc_mcontext.sp;
  ordered[ARCH_PROGRAM_COUNTER] = context->uc_mcontext.pc;
}

static inline void arch_resume_at(ucontext_t *context, void (*function)(void)) {
  context->uc_mcontext.pc = (uintptr_t)function;
}

static inline void arch_undo_call(uint64_t registers[ARCH_REGISTER_COUNT], uint64_t top) {
  enum { LINK_REGISTER = 30, INSTRUCTION_SIZE = 4 };
  registers[ARCH_PROGRAM_COUNTER] = registers[LINK_REGISTER] - INSTRUCTION_SIZE;
}

#define ARCH_EPOLL_WAIT SYS_epoll_pwait

#define ARCH_LEGACY_WAITING_CALLS

/* The frame record is usually at the bottom of the frame. */
static inline size_t arch_least_frame_size(const uint8_t *code, size_t length) {
  return 0;
}
