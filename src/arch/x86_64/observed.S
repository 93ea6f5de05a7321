/* Shows a libc function's arguments to observe_libc_call, and jumps to the address that it returns.
 *
 * A wrapper in C would leave a frame on the stack, which the child of vfork or of a raw clone
 * returns through and so destroys. */
#include "arch/observed.h"

#include <cet.h>

  .macro observed name, number
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
  endbr64
  mov $\number, %r11d
  jmp observe_and_jump
  .cfi_endproc
  .size \name, . - \name
  .endm

  .text
#define X(name, number) observed name, number;
  OBSERVED_MAP(X)

  .hidden observe_libc_call
  .type observe_and_jump, @function
observe_and_jump:
  .cfi_startproc
  .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  mov %r11d, %edi
  mov %rsp, %rsi
  call observe_libc_call
  mov %rax, %r11
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  pop %\register
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%r11
  .cfi_endproc
  .size observe_and_jump, . - observe_and_jump

  .section .note.GNU-stack, "", %progbits
