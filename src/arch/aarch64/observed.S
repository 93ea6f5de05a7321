/* Shows a libc function's arguments to observe_libc_call, and jumps to the address that it returns.
 * The same file for x86_64 says why this is not C. */
#include "arch/observed.h"
#include "notes.inc"

  .macro observed name, number
  .globl \name
  .type \name, %function
\name:
  .cfi_startproc
  bti c
  mov w17, #\number
  b observe_and_jump
  .cfi_endproc
  .size \name, . - \name
  .endm

  .text
  .balign 4
#define X(name, number) observed name, number;
  OBSERVED_MAP(X)

  .hidden observe_libc_call
  .type observe_and_jump, %function
observe_and_jump:
  .cfi_startproc
  stp x29, x30, [sp, #-80]!
  .cfi_def_cfa_offset 80
  .cfi_offset x29, -80
  .cfi_offset x30, -72
  mov x29, sp
  stp x0, x1, [sp, #16]
  stp x2, x3, [sp, #32]
  stp x4, x5, [sp, #48]
  stp x6, x7, [sp, #64]
  mov w0, w17
  add x1, sp, #16
  bl observe_libc_call
  mov x16, x0
  ldp x0, x1, [sp, #16]
  ldp x2, x3, [sp, #32]
  ldp x4, x5, [sp, #48]
  ldp x6, x7, [sp, #64]
  ldp x29, x30, [sp], #80
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  br x16
  .cfi_endproc
  .size observe_and_jump, . - observe_and_jump
