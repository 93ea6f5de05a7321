/* Finds the addresses of sockets in the tables of the process's network namespace.
 *
 * Borrowing a descriptor to ask it would keep the socket open when the process closes it. */
#include "base/files.h"
#include "inspect/internal.h"

#include <unistd.h>

struct socket {
  uint64_t key; /* its inode */
  UT_hash_handle hh;
  char address[INET6_ADDRSTRLEN + 8], peer[INET6_ADDRSTRLEN + 8];
};

/* The kernel prints each four bytes of the address as a number, and then the port. */
static void convert_address(const char *hex, char *out, size_t size) {
  uint32_t words[4] = {0};
  char host[INET6_ADDRSTRLEN], word[9] = "";
  size_t digits = strcspn(hex, ":");
  unsigned long port = hex[digits] ? strtoul(hex + digits + 1, NULL, 16) : 0;
  for (size_t i = 0; i < MIN(digits / 8, COUNT_OF(words)); i++)
    words[i] = (uint32_t)strtoul(memcpy(word, hex + i * 8, 8), NULL, 16);
  if (port && inet_ntop(digits == 8 ? AF_INET : AF_INET6, words, host, sizeof host))
    snprintf(out, size, digits == 8 ? "%s:%u" : "[%s]:%u", host, (uint16_t)port);
}

static void read_table(int pid, const char *name, struct socket *sockets) {
  enum { LOCAL = 1, REMOTE = 2, INODE = 9 };
  char path[64], *lines, *rest;
  struct buffer text = {0};
  snprintf(path, sizeof path, "/proc/%d/net/%s", pid, name);
  read_file(path, &text, 256 << 20);
  for (char *line = strtok_r(text.data, "\n", &lines); line; line = strtok_r(NULL, "\n", &lines)) {
    const char *columns[INODE + 1];
    struct socket *socket = NULL;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
      columns[i] = strtok_r(i ? NULL : line, " ", &rest);
    if (columns[INODE])
      KEY_FIND(sockets, strtoull(columns[INODE], NULL, 10), socket);
    if (socket) {
      convert_address(columns[LOCAL], socket->address, sizeof socket->address);
      convert_address(columns[REMOTE], socket->peer, sizeof socket->peer);
    }
  }
  buffer_free(&text);
}

/* Returns 0 for anything else, and if the descriptor may have gone to another socket by now. */
static uint64_t inode_of(struct inspection *inspection, const struct found_loop *loop,
                         const struct found_handle *handle) {
  static const char lead[] = "socket:[";
  char link[64], target[48] = "";
  struct found_handle now;
  if ((handle->type != OBJECT_TCP && handle->type != OBJECT_UDP) || !(handle->flags & SEEN_FD))
    return 0;
  snprintf(link, sizeof link, "/proc/%d/fd/%d", inspection->inspector->reader, handle->fd);
  return readlink(link, target, sizeof target - 1) > 0 && starts_with(target, lead) &&
                 handle_reread(inspection, loop, handle, &now)
             ? strtoull(target + strlen(lead), NULL, 10)
             : 0;
}

static char *copy_unless_empty(const char *text) {
  return *text ? copy_text(text, strlen(text)) : NULL;
}

void sockets_add_addresses(struct inspection *inspection) {
  static const char *const tables[] = {"tcp", "tcp6", "udp", "udp6"};
  struct socket *sockets = NULL, *socket;
  for (const struct found_loop *loop = inspection->loops; loop; loop = loop->next)
    for (struct found_handle *handle = loop->handles; handle; handle = handle->hh.next)
      if ((handle->inode = inode_of(inspection, loop, handle)))
        KEY_FIND_OR_ADD(sockets, handle->inode, socket);
  for (size_t i = 0; sockets && i < COUNT_OF(tables); i++)
    read_table(inspection->inspector->reader, tables[i], sockets);
  for (const struct found_loop *loop = inspection->loops; loop; loop = loop->next) {
    for (struct found_handle *handle = loop->handles; handle; handle = handle->hh.next) {
      KEY_FIND(sockets, handle->inode, socket);
      if (!socket)
        continue;
      handle->flags |= SEEN_ADDRESS;
      handle->text = copy_unless_empty(socket->address);
      handle->peer = copy_unless_empty(socket->peer);
    }
  }
  TABLE_DESTROY(sockets, free);
}
