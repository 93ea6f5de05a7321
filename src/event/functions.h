/* The table of wrapped libuv functions. Recordings hold row numbers: only append.
 *
 *   X(name, form, role, object it creates, shown, (parameters), (arguments), facts...)
 *
 * form       INT or VOID. COSTLY is an INT that takes so long that its wrapper is built for size.
 *            OWN_INT returns a value and is written out in probe/wrappers.c.
 * shown      Which of its arguments a trace shows: an `enum argument_form`.
 * arguments  What libuv gets. CB() wraps a callback and leaves NULL alone. END() also stands in
 *            for NULL, where that changes nothing, so that the end of the object is seen.
 * facts      Initialisers of the probe's `struct call`.
 */
#pragma once

/* clang-format off */
#define ROW_INIT(X, name, object, type) \
  X(name, INT, INIT, object, NONE, (uv_loop_t *l, type *h), (l, h), .loop = l, .handle = h)
#define ROW_INIT_WITH(X, name, object, type, shown, number) \
  X(name, INT, INIT, object, shown, (uv_loop_t *l, type *h, number n), (l, h, n), \
    .loop = l, .handle = h, .numbers.first = n)
#define ROW_USE(X, name, form, type) \
  X(name, form, HANDLE, UNKNOWN, NONE, (type *h), (h), .handle = h)
#define ROW_USE_WITH(X, name, form, type, shown, number) \
  X(name, form, HANDLE, UNKNOWN, shown, (type *h, number n), (h, n), .handle = h, .numbers.first = n)
#define ROW_LOOP(X, name, form, role) \
  X(name, form, role, UNKNOWN, NONE, (uv_loop_t *l), (l), .loop = l)
#define ROWS_WATCHER(X, name, KIND) \
  ROW_INIT(X, uv_##name##_init, KIND, uv_##name##_t) \
  X(uv_##name##_start, INT, START, UNKNOWN, NONE, (uv_##name##_t *h, uv_##name##_cb cb), \
    (h, CB(KIND, cb)), .handle = h, .callback = FN(cb)) \
  ROW_USE(X, uv_##name##_stop, INT, uv_##name##_t)
#define ROW_SIGNAL(X, name) \
  X(name, COSTLY, START, UNKNOWN, SIGNAL, (uv_signal_t *h, uv_signal_cb cb, int n), \
    (h, CB(SIGNAL, cb), n), .handle = h, .callback = FN(cb), .numbers.signal = n)
#define ROW_BIND(X, name, type) \
  X(name, COSTLY, HANDLE, UNKNOWN, PATH, (type *h, const struct sockaddr *to, unsigned flags), \
    (h, to, flags), .handle = h, .address = to)

#define UNPACK(...) __VA_ARGS__
#define ROW_FS(X, op, shown, parameters, arguments, ...) \
  X(uv_fs_##op, COSTLY, REQUEST, FS, shown, (uv_loop_t *l, uv_fs_t *r, UNPACK parameters, uv_fs_cb cb), \
    (l, r, UNPACK arguments, CB(FS, cb)), .loop = l, .request = r, .callback = FN(cb), __VA_ARGS__)
#define ROW_PATH(X, op) ROW_FS(X, op, PATH, (const char *p), (p), .text = p)
#define ROW_PATH_INT(X, op) ROW_FS(X, op, PATH, (const char *p, int n), (p, n), .text = p)
#define ROW_PATH_TWO(X, op, type) \
  ROW_FS(X, op, PATH, (const char *p, type x, type y), (p, x, y), .text = p)
#define ROW_PATHS(X, op) \
  ROW_FS(X, op, PATH, (const char *p, const char *q), (p, q), .text = p, .second_text = q)
#define ROW_PATHS_INT(X, op) \
  ROW_FS(X, op, PATH, (const char *p, const char *q, int n), (p, q, n), .text = p, .second_text = q)
#define ROW_FD(X, op) ROW_FS(X, op, FD, (uv_file fd), (fd), .numbers.fd = fd)
#define ROW_FD_IO(X, op) \
  ROW_FS(X, op, FD_AND_BYTES, (uv_file fd, const uv_buf_t v[], unsigned n, int64_t at), \
         (fd, v, n, at), .numbers.fd = fd, .buffers = v, .count = n)

#define FUNCTION_MAP(X) \
  ROW_LOOP(X, uv_loop_init, COSTLY, LOOP_INIT) \
  X(uv_default_loop, OWN_INT, LOOP_INIT, UNKNOWN, NONE, (), (), 0) \
  X(uv_loop_new, OWN_INT, LOOP_INIT, UNKNOWN, NONE, (), (), 0) \
  ROW_LOOP(X, uv_loop_close, COSTLY, LOOP_CLOSE) \
  ROW_LOOP(X, uv_loop_delete, VOID, LOOP_CLOSE) \
  ROW_LOOP(X, uv_loop_fork, COSTLY, LOOP) \
  X(uv_run, OWN_INT, RUN, UNKNOWN, NONE, (), (), 0) \
  ROW_LOOP(X, uv_stop, VOID, LOOP) \
  ROW_LOOP(X, uv_update_time, VOID, LOOP) \
  X(uv_walk, VOID, LOOP, UNKNOWN, NONE, (uv_loop_t *l, uv_walk_cb cb, void *arg), \
    (l, CB(WALK, cb), arg), .loop = l, .callback = FN(cb)) \
  \
  ROW_USE(X, uv_ref, VOID, uv_handle_t) \
  ROW_USE(X, uv_unref, VOID, uv_handle_t) \
  X(uv_close, VOID, CLOSE, UNKNOWN, NONE, (uv_handle_t *h, uv_close_cb cb), (h, END(CLOSE, cb)), \
    .handle = h, .callback = FN(cb)) \
  \
  ROWS_WATCHER(X, idle, IDLE) \
  ROWS_WATCHER(X, prepare, PREPARE) \
  ROWS_WATCHER(X, check, CHECK) \
  \
  ROW_INIT(X, uv_timer_init, TIMER, uv_timer_t) \
  X(uv_timer_start, INT, START, UNKNOWN, TIMER, \
    (uv_timer_t *h, uv_timer_cb cb, uint64_t in, uint64_t every), (h, CB(TIMER, cb), in, every), \
    .handle = h, .callback = FN(cb), .numbers.timeout_ms = in, .numbers.repeat_ms = every) \
  ROW_USE(X, uv_timer_stop, INT, uv_timer_t) \
  ROW_USE(X, uv_timer_again, INT, uv_timer_t) \
  ROW_USE_WITH(X, uv_timer_set_repeat, VOID, uv_timer_t, REPEAT, uint64_t) \
  \
  X(uv_async_init, COSTLY, INIT, ASYNC, NONE, (uv_loop_t *l, uv_async_t *h, uv_async_cb cb), \
    (l, h, CB(ASYNC, cb)), .loop = l, .handle = h, .callback = FN(cb)) \
  X(uv_async_send, OWN_INT, HANDLE, UNKNOWN, NONE, (), (), 0) \
  \
  X(uv_listen, COSTLY, START, UNKNOWN, NONE, (uv_stream_t *h, int backlog, uv_connection_cb cb), \
    (h, backlog, CB(CONNECTION, cb)), .handle = h, .callback = FN(cb)) \
  X(uv_accept, INT, HANDLE, UNKNOWN, NONE, (uv_stream_t *server, uv_stream_t *h), (server, h), \
    .handle = h, .numbers.server = (uintptr_t)server) \
  X(uv_read_start, INT, START, UNKNOWN, NONE, (uv_stream_t *h, uv_alloc_cb alloc, uv_read_cb cb), \
    (h, CB(ALLOC, alloc), CB(READ, cb)), .handle = h, .callback = FN(cb)) \
  ROW_USE(X, uv_read_stop, INT, uv_stream_t) \
  X(uv_write, INT, REQUEST, WRITE, BYTES, \
    (uv_write_t *r, uv_stream_t *h, const uv_buf_t v[], unsigned n, uv_write_cb cb), \
    (r, h, v, n, END(WRITE, cb)), .request = r, .handle = h, .callback = FN(cb), .buffers = v, .count = n) \
  X(uv_write2, INT, REQUEST, WRITE, BYTES, \
    (uv_write_t *r, uv_stream_t *h, const uv_buf_t v[], unsigned n, uv_stream_t *s, uv_write_cb cb), \
    (r, h, v, n, s, END(WRITE, cb)), .request = r, .handle = h, .callback = FN(cb), .buffers = v, .count = n) \
  X(uv_try_write, INT, HANDLE, UNKNOWN, BYTES, (uv_stream_t *h, const uv_buf_t v[], unsigned n), \
    (h, v, n), .handle = h, .buffers = v, .count = n) \
  X(uv_try_write2, INT, HANDLE, UNKNOWN, BYTES, \
    (uv_stream_t *h, const uv_buf_t v[], unsigned n, uv_stream_t *s), (h, v, n, s), \
    .handle = h, .buffers = v, .count = n) \
  X(uv_shutdown, INT, REQUEST, SHUTDOWN, NONE, (uv_shutdown_t *r, uv_stream_t *h, uv_shutdown_cb cb), \
    (r, h, END(SHUTDOWN, cb)), .request = r, .handle = h, .callback = FN(cb)) \
  \
  ROW_INIT(X, uv_tcp_init, TCP, uv_tcp_t) \
  ROW_INIT_WITH(X, uv_tcp_init_ex, TCP, uv_tcp_t, NONE, unsigned) \
  ROW_USE_WITH(X, uv_tcp_open, COSTLY, uv_tcp_t, FD, uv_os_sock_t) \
  ROW_BIND(X, uv_tcp_bind, uv_tcp_t) \
  X(uv_tcp_connect, COSTLY, REQUEST, CONNECT, PATH, \
    (uv_connect_t *r, uv_tcp_t *h, const struct sockaddr *to, uv_connect_cb cb), \
    (r, h, to, END(CONNECT, cb)), .request = r, .handle = h, .callback = FN(cb), .address = to) \
  X(uv_tcp_close_reset, COSTLY, CLOSE, UNKNOWN, NONE, (uv_tcp_t *h, uv_close_cb cb), (h, END(CLOSE, cb)), \
    .handle = h, .callback = FN(cb)) \
  \
  ROW_INIT_WITH(X, uv_pipe_init, PIPE, uv_pipe_t, NONE, int) \
  ROW_USE_WITH(X, uv_pipe_open, COSTLY, uv_pipe_t, FD, uv_file) \
  X(uv_pipe_bind, COSTLY, HANDLE, UNKNOWN, PATH, (uv_pipe_t *h, const char *p), (h, p), \
    .handle = h, .text = p) \
  X(uv_pipe_bind2, COSTLY, HANDLE, UNKNOWN, PATH, (uv_pipe_t *h, const char *p, size_t n, unsigned flags), \
    (h, p, n, flags), .handle = h, .bytes = p, .count = n) \
  X(uv_pipe_connect, VOID, REQUEST, CONNECT, PATH, \
    (uv_connect_t *r, uv_pipe_t *h, const char *p, uv_connect_cb cb), (r, h, p, END(CONNECT, cb)), \
    .request = r, .handle = h, .callback = FN(cb), .text = p) \
  X(uv_pipe_connect2, COSTLY, REQUEST, CONNECT, PATH, \
    (uv_connect_t *r, uv_pipe_t *h, const char *p, size_t n, unsigned flags, uv_connect_cb cb), \
    (r, h, p, n, flags, END(CONNECT, cb)), .request = r, .handle = h, .callback = FN(cb), .bytes = p, .count = n) \
  X(uv_tty_init, COSTLY, INIT, TTY, FD, (uv_loop_t *l, uv_tty_t *h, uv_file fd, int readable), \
    (l, h, fd, readable), .loop = l, .handle = h, .numbers.fd = fd) \
  \
  ROW_INIT(X, uv_udp_init, UDP, uv_udp_t) \
  ROW_INIT_WITH(X, uv_udp_init_ex, UDP, uv_udp_t, NONE, unsigned) \
  ROW_USE_WITH(X, uv_udp_open, COSTLY, uv_udp_t, FD, uv_os_sock_t) \
  ROW_BIND(X, uv_udp_bind, uv_udp_t) \
  X(uv_udp_send, INT, REQUEST, SEND, BYTES_AND_PATH, \
    (uv_udp_send_t *r, uv_udp_t *h, const uv_buf_t v[], unsigned n, const struct sockaddr *to, uv_udp_send_cb cb), \
    (r, h, v, n, to, END(SEND, cb)), \
    .request = r, .handle = h, .callback = FN(cb), .buffers = v, .count = n, .address = to) \
  X(uv_udp_try_send, INT, HANDLE, UNKNOWN, BYTES_AND_PATH, \
    (uv_udp_t *h, const uv_buf_t v[], unsigned n, const struct sockaddr *to), (h, v, n, to), \
    .handle = h, .buffers = v, .count = n, .address = to) \
  X(uv_udp_recv_start, INT, START, UNKNOWN, NONE, (uv_udp_t *h, uv_alloc_cb alloc, uv_udp_recv_cb cb), \
    (h, CB(ALLOC, alloc), CB(RECV, cb)), .handle = h, .callback = FN(cb)) \
  ROW_USE(X, uv_udp_recv_stop, INT, uv_udp_t) \
  \
  ROW_INIT_WITH(X, uv_poll_init, POLL, uv_poll_t, FD, int) \
  ROW_INIT_WITH(X, uv_poll_init_socket, POLL, uv_poll_t, FD, uv_os_sock_t) \
  X(uv_poll_start, INT, START, UNKNOWN, POLL_EVENTS, (uv_poll_t *h, int events, uv_poll_cb cb), \
    (h, events, CB(POLL, cb)), .handle = h, .callback = FN(cb), .numbers.poll_events = events) \
  ROW_USE(X, uv_poll_stop, INT, uv_poll_t) \
  \
  ROW_INIT(X, uv_signal_init, SIGNAL, uv_signal_t) \
  ROW_SIGNAL(X, uv_signal_start) \
  ROW_SIGNAL(X, uv_signal_start_oneshot) \
  ROW_USE(X, uv_signal_stop, COSTLY, uv_signal_t) \
  X(uv_spawn, OWN_INT, INIT, PROCESS, PATH, (), (), 0) \
  ROW_USE_WITH(X, uv_process_kill, COSTLY, uv_process_t, SIGNAL, int) \
  \
  ROW_INIT(X, uv_fs_event_init, FS_EVENT, uv_fs_event_t) \
  X(uv_fs_event_start, COSTLY, START, UNKNOWN, PATH, \
    (uv_fs_event_t *h, uv_fs_event_cb cb, const char *p, unsigned flags), \
    (h, CB(FS_EVENT, cb), p, flags), .handle = h, .callback = FN(cb), .text = p) \
  ROW_USE(X, uv_fs_event_stop, COSTLY, uv_fs_event_t) \
  ROW_INIT(X, uv_fs_poll_init, FS_POLL, uv_fs_poll_t) \
  X(uv_fs_poll_start, COSTLY, START, UNKNOWN, PATH_AND_REPEAT, \
    (uv_fs_poll_t *h, uv_fs_poll_cb cb, const char *p, unsigned every), \
    (h, CB(FS_POLL, cb), p, every), .handle = h, .callback = FN(cb), .text = p, .numbers.interval_ms = every) \
  ROW_USE(X, uv_fs_poll_stop, INT, uv_fs_poll_t) \
  \
  X(uv_queue_work, INT, REQUEST, WORK, NONE, \
    (uv_loop_t *l, uv_work_t *r, uv_work_cb work, uv_after_work_cb cb), \
    (l, r, CB(WORK, work), END(AFTER_WORK, cb)), .loop = l, .request = r, .callback = FN(cb)) \
  X(uv_getaddrinfo, COSTLY, REQUEST, GETADDRINFO, PATH, \
    (uv_loop_t *l, uv_getaddrinfo_t *r, uv_getaddrinfo_cb cb, const char *host, const char *service, \
     const struct addrinfo *hints), \
    (l, r, CB(GETADDRINFO, cb), host, service, hints), \
    .loop = l, .request = r, .callback = FN(cb), .text = host) \
  X(uv_getnameinfo, COSTLY, REQUEST, GETNAMEINFO, PATH, \
    (uv_loop_t *l, uv_getnameinfo_t *r, uv_getnameinfo_cb cb, const struct sockaddr *of, int flags), \
    (l, r, CB(GETNAMEINFO, cb), of, flags), .loop = l, .request = r, .callback = FN(cb), .address = of) \
  X(uv_random, COSTLY, REQUEST, RANDOM, BYTES, \
    (uv_loop_t *l, uv_random_t *r, void *into, size_t n, unsigned flags, uv_random_cb cb), \
    (l, r, into, n, flags, CB(RANDOM, cb)), .loop = l, .request = r, .callback = FN(cb), .numbers.bytes = n) \
  X(uv_cancel, INT, FOLLOW_UP, UNKNOWN, NONE, (uv_req_t *r), (r), .request = r) \
  X(uv_thread_create, COSTLY, OTHER, UNKNOWN, NONE, (uv_thread_t *t, uv_thread_cb cb, void *arg), \
    (t, cb, arg), .callback = FN(cb)) \
  X(uv_thread_create_ex, COSTLY, OTHER, UNKNOWN, NONE, \
    (uv_thread_t *t, const uv_thread_options_t *options, uv_thread_cb cb, void *arg), \
    (t, options, cb, arg), .callback = FN(cb)) \
  \
  X(uv_fs_req_cleanup, VOID, FOLLOW_UP, UNKNOWN, NONE, (uv_fs_t *r), (r), .request = r) \
  ROW_PATH_TWO(X, open, int) \
  ROW_FD(X, close) \
  ROW_FD_IO(X, read) \
  ROW_FD_IO(X, write) \
  ROW_PATH(X, stat) \
  ROW_PATH(X, lstat) \
  ROW_FD(X, fstat) \
  ROW_PATH(X, statfs) \
  ROW_PATH(X, unlink) \
  ROW_PATH(X, rmdir) \
  ROW_PATH(X, mkdtemp) \
  ROW_PATH(X, mkstemp) \
  ROW_PATH(X, readlink) \
  ROW_PATH(X, realpath) \
  ROW_PATH(X, opendir) \
  ROW_FS(X, readdir, NONE, (uv_dir_t *dir), (dir), .count = 0) \
  ROW_FS(X, closedir, NONE, (uv_dir_t *dir), (dir), .count = 0) \
  ROW_PATH_INT(X, scandir) \
  ROW_PATH_INT(X, mkdir) \
  ROW_PATH_INT(X, access) \
  ROW_PATH_INT(X, chmod) \
  ROW_FS(X, fchmod, FD, (uv_file fd, int mode), (fd, mode), .numbers.fd = fd) \
  ROW_PATHS(X, rename) \
  ROW_PATHS(X, link) \
  ROW_PATHS_INT(X, symlink) \
  ROW_PATHS_INT(X, copyfile) \
  ROW_FD(X, fsync) \
  ROW_FD(X, fdatasync) \
  ROW_FS(X, ftruncate, FD_AND_SIZE, (uv_file fd, int64_t n), (fd, n), .numbers.fd = fd, .numbers.bytes = n) \
  ROW_FS(X, sendfile, TWO_FDS, (uv_file to, uv_file from, int64_t at, size_t n), \
         (to, from, at, n), .numbers.fd = from, .numbers.target_fd = to) \
  ROW_PATH_TWO(X, utime, double) \
  ROW_PATH_TWO(X, lutime, double) \
  ROW_FS(X, futime, FD, (uv_file fd, double x, double y), (fd, x, y), .numbers.fd = fd) \
  ROW_PATH_TWO(X, chown, uv_uid_t) \
  ROW_PATH_TWO(X, lchown, uv_uid_t) \
  ROW_FS(X, fchown, FD, (uv_file fd, uv_uid_t x, uv_gid_t y), (fd, x, y), .numbers.fd = fd) \
  \
  X(uv_udp_connect, COSTLY, HANDLE, UNKNOWN, PATH, (uv_udp_t *h, const struct sockaddr *to), (h, to), \
    .handle = h, .address = to) \
  X(uv_udp_try_send2, INT, HANDLE, UNKNOWN, BYTES, \
    (uv_udp_t *h, unsigned n, uv_buf_t *v[], unsigned counts[], struct sockaddr *to[], unsigned flags), \
    (h, n, v, counts, to, flags), .handle = h, .numbers.bytes = flags ? 0 : size_of_datagrams(n, v, counts)) \
  X(uv_udp_open_ex, COSTLY, HANDLE, UNKNOWN, FD, (uv_udp_t *h, uv_os_sock_t fd, unsigned flags), \
    (h, fd, flags), .handle = h, .numbers.fd = fd) \
  X(uv_fs_scandir_next, OWN_INT, FOLLOW_UP, UNKNOWN, NONE, (), (), 0)
/* clang-format on */
