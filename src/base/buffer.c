/* A growing string, and the ways in which uvtrace writes numbers and untrusted text into one. */
#include "base/buffer.h"

#include <stdarg.h>

__attribute__((noinline)) void buffer_grow(struct buffer *buffer, size_t more) {
  size_t capacity = MAX(2 * buffer->capacity, buffer->length + more + 64);
  buffer->data = resize(buffer->data, capacity);
  buffer->capacity = capacity;
}

void buffer_free(struct buffer *buffer) {
  free(buffer->data);
  *buffer = (struct buffer){0};
}

void buffer_write(struct buffer *buffer, FILE *out) {
  if (buffer->length)
    fwrite(buffer->data, 1, buffer->length, out);
  buffer->length = 0;
}

void append_format(struct buffer *buffer, const char *format, ...) {
  for (size_t room = 128;;) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(buffer_room(buffer, room), room + 1, format, arguments);
    va_end(arguments);
    if (length <= (int)room) {
      buffer->length += (size_t)MAX(length, 0);
      return;
    }
    room = (size_t)length;
  }
}

/* The eight digits of a number below 10^8, as bytes from 0 to 9 with the first digit lowest. Each
 * step halves all the groups at once; the multiplications and shifts divide by 100 and by 10. */
static inline uint64_t eight_digits(uint32_t number) {
  uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
  uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
  uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  uint64_t tens = twos * 103 >> 10 & UINT64_C(0x000f000f000f000f);
  return tens | (twos - 10 * tens) << 8;
}

/* Exports write tens of millions of numbers, and printf would be most of their time. */
__attribute__((noinline)) static void append_long_number(struct buffer *buffer, uint64_t number) {
  enum { GROUP = 100000000 };
  bool is_long = number >= GROUP;
  if (is_long)
    append_unsigned(buffer, number / GROUP);
  uint64_t digits = eight_digits((uint32_t)(is_long ? number % GROUP : number));
  unsigned zeros = is_long ? 0 : (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
  uint64_t text = htole64((digits | '0' * UINT64_C(0x0101010101010101)) >> 8 * zeros);
  char *at = buffer_room(buffer, sizeof text);
  buffer->length += sizeof text - zeros;
  memcpy(at, &text, sizeof text);
}

void append_unsigned(struct buffer *buffer, uint64_t number) {
  if (number >= 1000) {
    append_long_number(buffer, number);
    return;
  }
  uint32_t small = (uint32_t)number, zeros = (small < 10) + (small < 100);
  uint32_t hundreds = small * 41 >> 12, tens = small * 205 >> 11; /* exact below 1,000 */
  uint32_t digits = hundreds | (tens - 10 * hundreds) << 8 | (small - 10 * tens) << 16;
  uint32_t text = htole32((digits | '0' * 0x010101) >> 8 * zeros);
  char *at = buffer_room(buffer, sizeof text);
  buffer->length += 3 - zeros;
  memcpy(at, &text, sizeof text);
}

void append_signed(struct buffer *buffer, int64_t number) {
  if (number < 0)
    append(buffer, "-");
  append_unsigned(buffer, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

void append_count(struct buffer *buffer, uint64_t number) {
  if (number < 1000) {
    append_unsigned(buffer, number);
    return;
  }
  unsigned last = number % 1000;
  append_count(buffer, number / 1000);
  append_bytes(buffer,
               (char[]){',', (char)('0' + last / 100), (char)('0' + last / 10 % 10),
                        (char)('0' + last % 10)},
               4);
}

void append_plural(struct buffer *buffer, uint64_t number, const char *noun) {
  append_count(buffer, number);
  append(buffer, " ");
  append(buffer, noun);
  append(buffer, number == 1 ? "" : "s");
}

void append_duration(struct buffer *buffer, uint64_t ns) {
  static const char units[][4] = {" ns", " us", " ms", " s"};
  uint64_t whole = ns, thousandths = 0;
  size_t unit = 0;
  for (; unit + 1 < COUNT_OF(units) && whole >= 1000; unit++) {
    thousandths = whole % 1000;
    whole /= 1000;
  }
  append_count(buffer, whole);
  if (unit > 0 && whole < 10)
    append_bytes(buffer, (char[]){'.', (char)('0' + thousandths / 100)}, 2);
  memcpy(buffer_room(buffer, sizeof *units), units[unit], sizeof *units);
  buffer->length += units[unit][2] ? 3 : 2;
}

size_t utf8_length(const char *text, size_t available) {
  const unsigned char *bytes = (const unsigned char *)text;
  if (bytes[0] < 0x80)
    return 1;
  size_t length = bytes[0] < 0xc2 || bytes[0] > 0xf4 ? 0
                  : bytes[0] < 0xe0                  ? 2
                                                     : 3 + (bytes[0] >= 0xf0);
  if (length == 0 || length > available)
    return 0;
  uint32_t point = bytes[0] & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80)
      return 0;
    point = point << 6 | (bytes[i] & 0x3f);
  }
  bool overlong = point < (length == 4 ? 0x10000U : length == 3 ? 0x800U : 0x80U);
  return overlong || point > 0x10ffff || (point >= 0xd800 && point < 0xe000) ? 0 : length;
}

void append_visible(struct buffer *buffer, const char *text, size_t length) {
  const unsigned char *bytes = (const unsigned char *)text;
  size_t plain = 0;
  for (size_t i = 0; i < length;) {
    if (bytes[i] >= ' ' && bytes[i] < 0x7f) {
      i++;
      continue;
    }
    size_t size = utf8_length(text + i, length - i);
    bool is_control = (bytes[i] < ' ' && bytes[i] != '\t') || bytes[i] == 0x7f ||
                      (size == 2 && bytes[i] == 0xc2 && bytes[i + 1] < 0xa0);
    if (size && !is_control) {
      i += size;
      continue;
    }
    append_bytes(buffer, text + plain, i - plain);
    append_format(buffer, "\\x%02x", bytes[i]);
    plain = ++i;
  }
  if (plain < length)
    append_bytes(buffer, text + plain, length - plain);
}

bool is_one_byte_a_column(const char *text, size_t length) {
  const uint64_t ones = UINT64_C(0x0101010101010101);
  uint64_t word = ' ' * ones, found = 0;
  if (length < sizeof word) {
    for (size_t i = 0; i < length; i++)
      word = word << 8 | (unsigned char)text[i];
    return !((word | (word - ' ' * ones)) & 0x80 * ones);
  }
  for (size_t i = 0; i < length; i += sizeof word) {
    memcpy(&word, text + MIN(i, length - sizeof word), sizeof word);
    found |= word | (word - ' ' * ones);
  }
  return !(found & 0x80 * ones);
}

static size_t count_columns(const char *text, size_t length) {
  size_t width = 0;
  bool in_colour = false;
  for (size_t i = 0; i < length; i++) {
    in_colour |= text[i] == '\033';
    width += !in_colour && (text[i] & 0xc0) != 0x80;
    in_colour &= text[i] != 'm';
  }
  return width;
}

void pad_to(struct buffer *buffer, size_t start, size_t column) {
  size_t width = buffer->length - start;
  if (width && !is_one_byte_a_column(buffer->data + start, width))
    width = count_columns(buffer->data + start, width);
  append_spaces(buffer, width + 2 > column ? 2 : column - width);
}
