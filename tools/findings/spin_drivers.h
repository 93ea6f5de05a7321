/* What can keep a loop from ever waiting, with the words and the advice for each. */
#pragma once

enum driver {
  DRIVER_NONE,
  DRIVER_IDLE,
  DRIVER_TIMER,
  DRIVER_ASYNC,
  DRIVER_WRITABLE,
  DRIVER_READABLE,
  DRIVER_NO_BUFFER,
  DRIVER_NO_INPUT,
  DRIVER_FAILURE,
  DRIVER_END_OF_FILE,
  DRIVER_CALLBACK,
  DRIVER_NOWAIT,
  DRIVER_RERUN,
  DRIVER_UNKNOWN,
};

static const struct {
  const char *words, *fix; /* the words follow the name of a handle, a request or a loop */
} spin_drivers[] = {
    [DRIVER_IDLE] = {"was active", "Stop the idle handle while there is nothing to do, and wait "
                                   "with a timer, an async handle or I/O."},
    [DRIVER_TIMER] = {"was started again and again with no time to wait",
                      "Give it a timeout of at least 1 ms, or wait for the event itself."},
    [DRIVER_ASYNC] = {"was sent again and again by its own loop's thread",
                      "Send it only when there is new work."},
    [DRIVER_WRITABLE] =
        {"watches for UV_WRITABLE, and its descriptor was always ready",
         "Ask for UV_WRITABLE only while you have bytes that could not be written."},
    [DRIVER_READABLE] = {"watches a descriptor that was always ready",
                         "Read until EAGAIN in the callback, and stop the handle at the end of the "
                         "input or on an error."},
    [DRIVER_NO_BUFFER] = {"had input, but its allocation callback gave no buffer",
                          "Give it a buffer with a length, or stop reading until you have one."},
    [DRIVER_NO_INPUT] = {"was always ready, but had nothing to read",
                         "Stop reading from it, or clear the error that it has."},
    [DRIVER_UNKNOWN] = {"was kept awake by something that had no callback",
                        "Look for a descriptor that was closed or copied while libuv watched it."},
    [DRIVER_FAILURE] = {"failed at once, again and again",
                        "Handle the error: close the handle, or try again after a timer."},
    [DRIVER_END_OF_FILE] = {"was at the end of its file, and the same was asked for again",
                            "Stop reading at a result of 0, or try again after a timer."},
    [DRIVER_CALLBACK] = {"had its callback at once, and the same was asked for again",
                         "Ask again only when there is something to do, or after a timer."},
    [DRIVER_NOWAIT] = {"was run again and again with UV_RUN_NOWAIT",
                       "Use UV_RUN_DEFAULT or UV_RUN_ONCE, or wait on uv_backend_fd for "
                       "uv_backend_timeout between runs."},
    [DRIVER_RERUN] = {"was run again and again with nothing to wait for",
                      "Stop calling uv_run when it returns 0, or keep an async handle open so that "
                      "it waits."},
};
