/* The 4,096 thunks that libuv calls in place of callbacks. Each passes its own number to
 * callback_dispatch as the sixth argument. None touches the stack, so one unwind entry describes
 * them all. */
#include "notes.inc"

  .text
  .globl thunks_start, thunks_end
  .hidden thunks_start, thunks_end, callback_dispatch
  .type thunks_start, %function
  .balign 16
thunks_start:
  .cfi_startproc
  .set .Lnumber, 0
  .rept 4096
  bti c
  mov w5, #.Lnumber
  b callback_dispatch
  .set .Lnumber, .Lnumber + 1
  .endr
  .cfi_endproc
  .size thunks_start, . - thunks_start
thunks_end:
