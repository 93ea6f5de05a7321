/* Escapes strings for JSON. */
#include "base/json.h"

static bool is_plain(unsigned char byte) {
  return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '<';
}

/* Returns how many bytes the character took. */
static size_t append_escaped(struct buffer *out, const char *text, size_t available) {
  static const char letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                 ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
  const unsigned char *bytes = (const unsigned char *)text;
  size_t size = utf8_length(text, available);
  bool is_c1_control = size == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0;
  if (size == 0)
    append(out, "\xef\xbf\xbd");
  else if (bytes[0] < sizeof letters && letters[bytes[0]])
    append_bytes(out, (char[]){'\\', letters[bytes[0]]}, 2);
  else if (size == 1 || is_c1_control)
    append_format(out, "\\u%04x", bytes[size - 1]);
  else
    append_bytes(out, text, size);
  return MAX(size, 1);
}

void json_quote(struct buffer *out, const char *text, size_t length) {
  append(out, "\"");
  for (size_t done = 0; done < length;) {
    size_t end = done;
    while (end < length && is_plain((unsigned char)text[end]))
      end++;
    append_bytes(out, text + done, end - done);
    done = end < length ? end + append_escaped(out, text + end, length - end) : end;
  }
  append(out, "\"");
}
