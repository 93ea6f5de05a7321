/* What uvtrace knows about x86-64. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/user.h>

/* The kernel's name for the clock source that arch_read_cycles reads. */
#define ARCH_CYCLE_CLOCK_SOURCE "tsc"

static inline uint64_t arch_read_cycles(void) {
  return __builtin_ia32_rdtsc();
}

/* Tells the processor that this is a loop that waits for another one. */
static inline void arch_pause(void) {
  __builtin_ia32_pause();
}

/* Asks for a cache line that is about to be written. Without -mprfchw, the compiler's own prefetch
 * would fetch it only for reading. */
static inline void arch_prefetch_to_write(const char *address) {
  __asm__("prefetchw %0" : : "m"(*address));
}

/* The cheapest setjmp and longjmp. The compiler's own keep three words, and need no call. */
typedef void *arch_jump_buffer[5];
#define ARCH_SET_JUMP(buffer) __builtin_setjmp(buffer)
#define ARCH_JUMP(buffer) __builtin_longjmp(buffer, 1)

/* Where on the stack the current function's return address is kept. */
#define ARCH_RETURN_ADDRESS_SLOT() ((const uintptr_t *)__builtin_dwarf_cfa() - 1)

/* Who called a patched function, given the stack pointer with which entry.S called the wrapper. */
static inline uintptr_t arch_patched_caller(uintptr_t frame) {
  return ((const uintptr_t *)frame)[1];
}

/* Where a thunk begins in the table of thunks.S. */
static inline size_t arch_thunk_offset(size_t number) {
#if defined(__CET__) && __CET__ & 1
  return number * 8 + number / 16 * 16;
#else
  return number * 4 + number / 16 * 16;
#endif
}

/* Registers, as DWARF numbers them. */
enum { ARCH_FRAME_POINTER = 6, ARCH_STACK_POINTER = 7, ARCH_PROGRAM_COUNTER = 16 };
enum { ARCH_REGISTER_COUNT = 17 };

/* Puts the registers that ptrace gave into DWARF's order. */
static inline void arch_order_registers(const struct user_regs_struct *r,
                                        uint64_t ordered[ARCH_REGISTER_COUNT]) {
  const uint64_t all[] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
                          r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, r->rip};
  memcpy(ordered, all, sizeof all);
}

/* The same for those that a signal handler is given. */
static inline void arch_context_registers(const ucontext_t *context,
                                          uint64_t ordered[ARCH_REGISTER_COUNT]) {
  static const uint8_t order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                  REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                  REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++)
    ordered[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
}

/* Makes a signal handler return into a function, which must itself never return. */
static inline void arch_resume_at(ucontext_t *context, void (*function)(void)) {
  context->uc_mcontext.gregs[REG_RIP] = (greg_t)function;
}

/* Takes a thread back into the call that it has just made. `top` is the top word of its stack. */
static inline void arch_undo_call(uint64_t registers[ARCH_REGISTER_COUNT], uint64_t top) {
  registers[ARCH_PROGRAM_COUNTER] = top - 1;
  registers[ARCH_STACK_POINTER] += sizeof top;
}

/* If stopping the thread made its system call fail with EINTR, changes the registers so that the
 * kernel starts the call again, and returns true. close has done its work even then. */
static inline bool arch_restart_system_call(struct user_regs_struct *r) {
  enum { ERESTARTNOHAND = 514 };
  if ((long)r->orig_rax < 0 || r->orig_rax == SYS_close || (long)r->rax != -EINTR)
    return false;
  r->rax = (unsigned long long)-ERESTARTNOHAND;
  return true;
}

/* Whether a stopped thread has not run since a stop, or a timeout, ended its wait in the kernel. */
static inline bool arch_was_waiting(const struct user_regs_struct *r) {
  enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };
  long error = -(long)r->rax;
  return (long)r->orig_rax >= 0 && (error == ETIMEDOUT || error == ERESTARTSYS ||
                                    error == ERESTARTNOHAND || error == ERESTART_RESTARTBLOCK);
}

/* What epoll_wait calls. */
#define ARCH_EPOLL_WAIT SYS_epoll_wait

/* Calls that wait, resume after a stop, and that newer architectures do not have. */
#define ARCH_LEGACY_WAITING_CALLS SYS_poll, SYS_select, SYS_pause

/* How far above the stack pointer a function's frame record lies at least, judging by its prologue:
 * `mov %rsp, %rbp`, some pushes, and `sub $size, %rsp`. `code` ends at the current instruction. */
static inline size_t arch_least_frame_size(const uint8_t *code, size_t length) {
  enum { PROLOGUE_MAX = 48, PAGE = 4096 };
  const uint8_t *end = code + length - 7, *at = end;
  size_t size = 0;
  while (at > code && memcmp(at, "\x48\x89\xe5", 3) != 0)
    at--;
  for (const uint8_t *limit = at + PROLOGUE_MAX; length > 7 && at < limit && at < end; at++) {
    uint32_t step = at[3];
    if (memcmp(at, "\x48\x81\xec", 3) == 0)
      memcpy(&step, at + 3, sizeof step);
    else if (memcmp(at, "\x48\x83\xc4\x80", 4) != 0 && memcmp(at, "\x48\x83\xec", 3) != 0)
      continue; /* the first of those is `add $-128, %rsp` */
    size += step;
    if (step != PAGE) /* stack clash protection goes down a page at a time */
      break;
    limit = at + PROLOGUE_MAX;
  }
  return size & ~(size_t)15;
}
