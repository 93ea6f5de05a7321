/* Turns a symbol into a name that fits in a line of a trace. */
#include "names/demangle.h"

#include <ctype.h>

/* Part of the C++ ABI. Its header, cxxabi.h, is for C++ alone. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

static size_t length_if_starts(const char *text, const char *start) {
  return starts_with(text, start) ? strlen(start) : 0;
}

static bool is_in_word(char character) {
  return isalnum((unsigned char)character) || character == '_';
}

/* The brackets in "operator()" and "operator<<" open nothing, and the space in "operator new" ends
 * no return type. */
static size_t operator_length(const char *name, const char *at) {
  size_t word = at > name && is_in_word(at[-1]) ? 0 : length_if_starts(at, "operator");
  if (!word || is_in_word(at[word]))
    return 0;
  if (at[word] == ' ')
    return word + strcspn(at + word, "(<");
  return word + MAX(length_if_starts(at + word, "()"), strspn(at + word, "<>=-"));
}

static size_t noise_length(const char *at) {
  /* _FUN and __invoke are what GCC and Clang call a lambda that has become a function pointer. */
  static const char *const noise[] = {"(anonymous namespace)::", "[abi:cxx11]", "::_FUN"};
  static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
  size_t length = 0;
  for (size_t i = 0; i < COUNT_OF(noise) && !length; i++)
    length = length_if_starts(at, noise[i]);
  for (size_t i = 0; i < COUNT_OF(qualifiers) && !length; i++)
    length = length_if_starts(at, qualifiers[i]);
  if (!length && length_if_starts(at, "::__invoke("))
    length = strlen("::__invoke");
  if (!length && length_if_starts(at, " <")) /* as in "operator< <int>" */
    return 1;
  return length && (at[length - 1] == ':' || !is_in_word(at[length])) ? length : 0;
}

void append_short_name(struct buffer *out, const char *name) {
  size_t start = out->length;
  int depth = 0, braces = 0;
  for (const char *at = name; *at;) {
    size_t skipped = noise_length(at), length = MAX(operator_length(name, at), 1);
    if (skipped) {
      at += skipped;
      continue;
    }
    depth += *at == '<' || *at == '(';
    braces += (*at == '{') - (*at == '}');
    if (depth == 0 && braces == 0 && *at == ' ')
      out->length = start; /* that was the return type */
    else if (depth == 0)
      append_bytes(out, at, length);
    depth -= depth > 0 && (*at == '>' || *at == ')');
    at += length;
  }
  if (out->length == start)
    append(out, name);
}

void append_short_symbol(struct buffer *out, const char *symbol) {
  char *plain = copy_text(symbol, *symbol ? 1 + strcspn(symbol + 1, ".@") : 0); /* .cold, .isra */
  /* Without the prefix it would take a C function named `f` for the type float. */
  char *demangled = length_if_starts(plain, "_Z") ? __cxa_demangle(plain, NULL, NULL, NULL) : NULL;
  if (demangled)
    append_short_name(out, demangled);
  else
    append(out, plain);
  free(demangled);
  free(plain);
}
