/* Takes a call from a patched entry point of a built-in libuv to its wrapper.
 *
 * The compiler knew which registers the real function leaves alone, and callers may rely on that.
 * So everything but the result is preserved here, except x16 and x17, which any call may change.
 *
 * On entry x16 holds the wrapper's address. No wrapped function has arguments on the stack, so the
 * wrapper finds this function's frame record at its stack pointer. */
#include "notes.inc"

  .set .Lframe_size, 16 + 18 * 8 + 32 * 16

/* Stores or loads the registers, above the frame record. */
  .macro each_register pair, vectors
  \pair x0, x1, [sp, #16]
  \pair x2, x3, [sp, #32]
  \pair x4, x5, [sp, #48]
  \pair x6, x7, [sp, #64]
  \pair x8, x9, [sp, #80]
  \pair x10, x11, [sp, #96]
  \pair x12, x13, [sp, #112]
  \pair x14, x15, [sp, #128]
  \pair x17, x18, [sp, #144]
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  \vectors q\n, [sp, #160 + 16 * \n]
  .endr
  .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
  \vectors q\n, [sp, #160 + 16 * \n]
  .endr
  .endm

  .text
  .globl attach_entry_void, attach_entry_value, attach_return
  .hidden attach_entry_void, attach_entry_value, attach_return

  .type attach_entry_void, %function
  .balign 16
attach_entry_void:
  .cfi_startproc
  bti c
  mov x17, #0
  b 1f
attach_entry_value:
  bti c
  mov x17, #1
1:
  sub sp, sp, #.Lframe_size
  .cfi_def_cfa_offset .Lframe_size
  stp x29, x30, [sp]
  .cfi_offset x29, -.Lframe_size
  .cfi_offset x30, 8 - .Lframe_size
  mov x29, sp
  each_register stp, str
  blr x16
attach_return:
  ldr x17, [sp, #144]
  cbz x17, 2f
  str x0, [sp, #16]
2:
  each_register ldp, ldr
  ldp x29, x30, [sp]
  .cfi_restore x29
  .cfi_restore x30
  add sp, sp, #.Lframe_size
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc
  .size attach_entry_void, . - attach_entry_void
