/* Puts the wrappers in front of a shared libuv, by changing where its symbols lead.
 *
 * The preload exports none of libuv's names, so the dynamic linker binds each caller to the copy
 * that it would have bound it to anyway. Then that one copy's symbols are given the wrappers'
 * addresses. That also catches dlsym and RTLD_DEEPBIND, and leaves any other copy alone. */
#include "preload/attach.h"

#include <dlfcn.h>
#include <string.h>

static struct code_range code_of(const struct loaded *object, const ElfW(Sym) * symbol) {
  return symbol ? (struct code_range){(uint8_t *)(object->bias + symbol->st_value), symbol->st_size}
                : (struct code_range){0};
}

void shared_describe(const struct loaded *libuv, struct libuv_copy *copy) {
  for (int api = 0; api < API_COUNT; api++)
    copy->functions[api] = code_of(libuv, loaded_export(libuv, apis[api].name));
  copy->version = (unsigned (*)(void))code_of(libuv, loaded_export(libuv, "uv_version")).start;
  copy->loop_size = (size_t(*)(void))code_of(libuv, loaded_export(libuv, "uv_loop_size")).start;
}

/* Offers each word that the dynamic linker fills with a symbol's address to `choose`, which returns
 * the address that it should hold. */
static void rebind(const struct loaded *object,
                   uintptr_t (*choose)(const char *name, uintptr_t bound, const void *context),
                   const void *context) {
  for (int table = 0; table < 2; table++) {
    for (size_t i = 0; i < object->relocations[table].count; i++) {
      const ElfW(Rela) *relocation = &object->relocations[table].items[i];
      size_t symbol = ELF64_R_SYM(relocation->r_info);
      uintptr_t *word = (uintptr_t *)(object->bias + relocation->r_offset);
      if (!symbol || (uintptr_t)word % sizeof *word)
        continue;
      uintptr_t chosen = choose(object->strings + object->symbols[symbol].st_name, *word, context);
      if (chosen != *word)
        loaded_write(object, word, chosen);
    }
  }
}

static uintptr_t choose_wrapper(const char *name, uintptr_t bound, const void *context) {
  const uintptr_t *replaced = context;
  for (int api = 0; bound && name[0] == 'u' && api < API_COUNT; api++)
    if (replaced[api] == bound && strcmp(name, apis[api].name) == 0)
      return (uintptr_t)wrappers[api];
  return bound;
}

struct redirection {
  const struct loaded *owner; /* of the functions */
  uintptr_t replaced[API_COUNT];
};

/* libuv's calls of itself are not recorded, so those that are bound already need no detour. */
static void rebind_to_wrappers(const struct loaded *object, void *context) {
  const struct redirection *redirection = context;
  if (object->segments != redirection->owner->segments)
    rebind(object, choose_wrapper, redirection->replaced);
}

bool shared_redirect(const struct loaded *object) {
  struct redirection redirection = {object};
  for (int api = 0; api < API_COUNT; api++) {
    ElfW(Sym) *symbol = loaded_export(object, apis[api].name);
    redirection.replaced[api] = (uintptr_t)code_of(object, symbol).start;
    if (symbol && !loaded_write(object, &symbol->st_value, (uintptr_t)wrappers[api] - object->bias))
      return false;
  }
  loaded_each(rebind_to_wrappers, &redirection); /* for what has been bound already */
  return true;
}

bool shared_attach(const struct loaded *libuv, const struct libuv_copy *copy,
                   char why[REASON_MAX]) {
  for (int api = 0; api < API_COUNT; api++)
    resolve_function((enum api)api, copy->functions[api].start);
  snprintf(why, REASON_MAX, "the system does not let its symbols be changed in memory");
  return shared_redirect(libuv);
}

static uintptr_t choose_global(const char *name, uintptr_t bound, const void *context) {
  static const char *const watched[] = {"epoll_wait", "epoll_pwait", "clock_gettime",
                                        "pthread_mutex_lock"};
  for (size_t i = 0; i < sizeof watched / sizeof *watched; i++)
    if (strcmp(name, watched[i]) == 0)
      return (uintptr_t)dlsym(RTLD_DEFAULT, name);
  return bound;
}

/* This changes something only under RTLD_DEEPBIND, which puts libc ahead of the probe. */
void shared_watch_libc_calls(const struct loaded *object) {
  rebind(object, choose_global, NULL);
}
