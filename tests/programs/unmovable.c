/* Has a "libuv" whose uv_run begins in a way that no patch can survive. */
#include <stdio.h>

#ifdef __x86_64__
__asm__(".globl uv_run, uv__run_idle, uv_metrics_info\n"
        ".type uv_run, @function\n"
        "uv_run: xor %eax, %eax\n"
        "1: inc %eax\n"
        "cmp $7, %eax\n"
        "jne 1b\n"
        "ret\n"
        ".size uv_run, . - uv_run\n"
        ".type uv__run_idle, @function\n"
        "uv__run_idle: ret\n"
        ".size uv__run_idle, 1\n"
        ".set uv_metrics_info, uv__run_idle\n");
#else
__asm__(".globl uv_run, uv__run_idle, uv_metrics_info\n"
        ".type uv_run, %function\n"
        "uv_run: ldr w0, 1f\n"
        "ret\n"
        "1: .word 7\n"
        ".size uv_run, . - uv_run\n"
        ".type uv__run_idle, %function\n"
        "uv__run_idle: ret\n"
        ".size uv__run_idle, 4\n"
        ".set uv_metrics_info, uv__run_idle\n");
#endif

int uv_run(void);

int main(void) {
  printf("%d\n", uv_run());
  return 0;
}
