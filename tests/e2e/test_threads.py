"""Many threads at once, and a signal handler that interrupts the probe. CI runs these under TSan."""

import collections

from harness import SANITIZE, Case, of, pkg_config, program

HARDSHIPS = program("hardships")


class Threads(Case):
    def test_64_loops_on_64_threads(self):
        binary = HARDSHIPS
        if SANITIZE == "thread":
            binary = self.compile("hardships.c", "-fsanitize=thread", *pkg_config("--libs", "libuv"))
        events = self.trace(binary, "threads")
        callbacks = collections.Counter((e["tid"], e["loop"]) for e in of(events, "callback"))
        self.assertEqual(list(callbacks.values()), [501] * 64)
        lines = collections.Counter((e["tid"], e["text"], e["phase"]) for e in of(events, "output"))
        self.assertEqual(list(lines.values()), [5] * 64)
        self.uvtrace("diagram", self.recording)

    def test_sends_from_a_signal_handler_are_all_there(self):
        sends = int(self.record(HARDSHIPS, "signal-storm").stdout)
        self.assertEqual(len(of(self.events("--object", "async"), "call", function="uv_async_send")), sends)
        self.uvtrace("diagram", self.recording)
