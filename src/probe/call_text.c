/* Emits the CALL record of a function that was given a path or a network address. */
#include "probe/probe.h"

#include <arpa/inet.h>
#include <string.h>

static char *append_number(char *out, unsigned number) {
  unsigned scale = 1;
  while (number / scale >= 10)
    scale *= 10;
  for (; scale; scale /= 10)
    *out++ = (char)('0' + number / scale % 10);
  return out;
}

static char *append_ipv4(char *out, const uint8_t *bytes) {
  for (int i = 0; i < 4; i++)
    out = append_number(i ? stpcpy(out, ".") : out, bytes[i]);
  return out;
}

/* Not snprintf, and inet_ntop only for IPv6: both take over a kilobyte of stack. */
uint16_t format_address(const struct sockaddr *address, char text[ADDRESS_TEXT_MAX]) {
  const struct sockaddr_in *v4 = (const void *)address;
  const struct sockaddr_in6 *v6 = (const void *)address;
  char *end = text;
  if (address->sa_family == AF_INET) {
    end = append_ipv4(text, (const uint8_t *)&v4->sin_addr);
    end = append_number(stpcpy(end, ":"), ntohs(v4->sin_port));
  } else if (address->sa_family == AF_INET6 &&
             inet_ntop(AF_INET6, &v6->sin6_addr, stpcpy(text, "["), INET6_ADDRSTRLEN)) {
    end = append_number(stpcpy(text + strlen(text), "]:"), ntohs(v6->sin6_port));
  }
  return (uint16_t)(end - text);
}

static __attribute__((noinline)) void emit_with_address(const struct call *call,
                                                        struct record *record) {
  char text[ADDRESS_TEXT_MAX];
  record->length = format_address(call->address, text);
  emit(call->loop, record, text);
}

/* Takes only as much stack as the two paths need: some calls run on small stacks. */
static __attribute__((noinline)) void emit_with_two_paths(const struct call *call,
                                                          struct record *record) {
  size_t first = strnlen(call->text, TEXT_MAX), second = strnlen(call->second_text, TEXT_MAX);
  char *text = __builtin_alloca(first + sizeof " to " + second);
  char *end = mempcpy(stpcpy(mempcpy(text, call->text, first), " to "), call->second_text, second);
  record->length = (uint16_t)(end - text);
  emit(call->loop, record, text);
}

void emit_call_with_text(const struct call *call, struct record *record) {
  if (call->address) {
    emit_with_address(call, record);
  } else if (call->text && call->second_text) {
    emit_with_two_paths(call, record);
  } else if (call->bytes) {
    record->length = (uint16_t)(call->count < TEXT_MAX ? call->count : TEXT_MAX);
    emit(call->loop, record, call->bytes);
  } else {
    record->length = call->text ? (uint16_t)strnlen(call->text, TEXT_MAX) : 0;
    emit(call->loop, record, call->text);
  }
}
