/* Loads each library named and calls its play(). "deep" and "keep" change how later ones load. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#ifdef LINKED
#include <uvtrace.h>
#endif

int main(int argc, char **argv) {
  int mode = RTLD_LAZY;
#ifdef LINKED
  uvtrace_print(uv_default_loop(), stdout);
#endif
  for (int i = 1; i < argc; i++) {
    if (!strchr(argv[i], '/')) {
      mode |= strcmp(argv[i], "deep") == 0 ? RTLD_DEEPBIND : RTLD_NODELETE;
      continue;
    }
    void *library = dlopen(argv[i], mode);
    if (!library)
      return fputs(dlerror(), stderr), 1;
    ((void (*)(void))dlsym(library, "play"))();
    dlclose(library);
  }
  printf("uv_run is %s\n", dlsym(RTLD_DEFAULT, "uv_run") ? "global" : "not global");
  return 0;
}
