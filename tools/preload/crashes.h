/* What lets the recorder see a crash. */
#pragma once

/* crashes.c */
void crashes_start(void);
/* Gives the signals back to the program. Under a seccomp filter the handler could not work. */
void crashes_stop(void);

/* signal_stack.c. Both act on the calling thread. */
void signal_stack_add(void);
void signal_stack_remove(void);
