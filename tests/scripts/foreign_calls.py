"""Runs a timer on each libuv named, through ctypes, which finds every function with dlsym."""

import ctypes
import sys

for path in sys.argv[1:]:
    uv = ctypes.CDLL(path)
    uv.uv_default_loop.restype = ctypes.c_void_p
    loop, timer = ctypes.c_void_p(uv.uv_default_loop()), ctypes.create_string_buffer(512)
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _, uv=uv: print(f"fired on {uv.uv_version():x}"))
    uv.uv_timer_init(loop, timer)
    uv.uv_timer_start(timer, callback, ctypes.c_uint64(1), ctypes.c_uint64(0))
    uv.uv_run(loop, 0)
