/* The 4,096 thunks that libuv calls in place of callbacks. Each passes its own number to
 * callback_dispatch as the sixth argument.
 *
 * A thunk takes 4 bytes, or 8 with the landing pad that CET needs, because it holds only the
 * number's low four bits. It jumps to the end of its group of 16, where 16 more bytes add the rest.
 * None touches the stack, so one unwind entry describes them all. */
#include <cet.h>

#if defined(__CET__) && __CET__ & 1
#define THUNK_SIZE 8
#else
#define THUNK_SIZE 4
#endif

  .text
  .globl thunks_start, thunks_end
  .hidden thunks_start, thunks_end, callback_dispatch
  .type thunks_start, @function
  .balign 16
thunks_start:
  .cfi_startproc
  .set .Lgroup, 0
  .rept 256
  .irp low, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  _CET_ENDBR
  mov $\low, %al
  .byte 0xeb, (15 - \low) * THUNK_SIZE /* jmp to the group's end, in its short form */
  .endr
  movzbl %al, %r9d
  add $.Lgroup * 16, %r9d
  jmp callback_dispatch
  .balign 16, 0xcc
  .set .Lgroup, .Lgroup + 1
  .endr
  .cfi_endproc
  .size thunks_start, . - thunks_start
thunks_end:

  .section .note.GNU-stack, "", %progbits
