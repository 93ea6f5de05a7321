/* Takes a call from a patched entry point of a built-in libuv to its wrapper.
 *
 * The compiler knew which registers the real function leaves alone and how little stack alignment
 * it needs, and callers may rely on both. So everything but the result is preserved here.
 *
 * On entry the stack holds the wrapper's address, the return address and the seventh argument.
 * The wrapper finds the seventh argument in its usual place, and the return address above it. */
#include <cet.h>

  .text
  .globl attach_entry_void, attach_entry_value, attach_return
  .hidden attach_entry_void, attach_entry_value, attach_return

  .type attach_entry_void, @function
attach_entry_void:
  .cfi_startproc
  .cfi_def_cfa_offset 16
  endbr64
  push $0
  jmp 1f
attach_entry_value:
  endbr64
  push $1
1:
  .cfi_def_cfa_offset 24
  push %rbp
  .cfi_def_cfa_offset 32
  .cfi_offset %rbp, -32
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
  push %\register
  .endr
  sub $256, %rsp
  and $-16, %rsp
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movaps %xmm\n, 16 * \n(%rsp)
  .endr
  push 24(%rbp)
  push 32(%rbp)
  call *16(%rbp)
attach_return:
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movaps 16 + 16 * \n(%rsp), %xmm\n
  .endr
  cmpq $0, 8(%rbp)
  je 2f
  mov %rax, -8(%rbp)
2:
  lea -72(%rbp), %rsp
  .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
  pop %\register
  .endr
  pop %rbp
  .cfi_def_cfa %rsp, 24
  .cfi_restore %rbp
  add $16, %rsp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc
  .size attach_entry_void, . - attach_entry_void

  .section .note.GNU-stack, "", %progbits
