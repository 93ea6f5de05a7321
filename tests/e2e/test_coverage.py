"""All of libuv's API is in the table, and none of libuv's own calls is shown as the user's."""

import re
from pathlib import Path

from harness import BUILD, SOURCE, VERSIONS, Case, libuv, missing, of, pkg_config, program, texts

UNTRACED = {name for line in (SOURCE / "tests/data/untraced-functions.txt").read_text().splitlines()
            if line.startswith("uv_") for name in line.split()}


class Coverage(Case):
    def check_header(self, header: str) -> None:
        declared = dict(re.findall(r"UV_EXTERN[^;(]*?\b(uv_\w+)\s*\(([^;]*)\);", Path(header).read_text()))
        self.assertGreater(len(declared), 280)
        traced = set(self.check("nm", "-D", "--defined-only", BUILD / "src/libuvtrace.so").stdout.split())
        self.assertEqual(declared.keys() - traced - UNTRACED, set())
        self.assertEqual(traced & UNTRACED, set())
        self.assertEqual([name for name in UNTRACED if re.search(r"_cb\b", declared.get(name, ""))], [])

    def test_each_function_of_the_installed_header_is_traced_or_listed_with_a_reason(self) -> None:
        self.check_header(pkg_config("--variable=includedir", "libuv")[0] + "/uv.h")

    def test_so_is_each_function_of_every_other_version(self) -> None:
        for version in VERSIONS:
            self.check_header(f"{libuv(version)}/include/uv.h")

    def test_the_newer_udp_functions_show_their_arguments(self) -> None:
        events = self.trace("--libuv", libuv("1.52.1"), program("behaviours"), "newer-udp")
        self.assertRegex(self.show(), r"(?s)uv_udp_open_ex +udp#1 fd \d+ .*uv_udp_try_send2 +udp#1 12 bytes: 2 ")
        self.assertEqual([e.get("path") for e in of(events, "call", function="uv_udp_connect")], [*texts(events), None])

    def test_libuv_keeps_its_own_rules_and_the_program_its_own_data(self):
        events = self.trace(program("behaviours"), "quirks")
        self.assertEqual(texts(events), ["errno kept: 1", "handles: 2, data kept: 1"])
        self.assertCountEqual([e["function"] for e in of(events, "callback") if e["kind"] != "walk"],
                         ["first_idle", *["repeat_thrice"] * 3, "free_self"])
        self.assertEqual(len(of(events, "call", function="uv_timer_start")), 1)

    def check_other_kinds(self, *options):
        events = self.trace(*options, program("behaviours"), "other-kinds", self.dir)
        statuses = {e["kind"]: e["status"] for e in of(events, "callback")}
        self.assertEqual(statuses, {"poll": 0, "fs_event": 0, "fs_poll": -2, "fs": 0, "exit": 3, "getaddrinfo": 0,
                                    "getnameinfo": 0, "write": 0})
        self.assertIn("environment without uvtrace's variables", of(events, "notice")[0]["text"])
        self.assertEqual({e["phase"] for e in of(events, "callback") if e["kind"] != "write"}, {"poll"})
        # fs_poll uses timers and stat, copyfile opens and closes, and spawn starts a signal handle.
        self.assertEqual({Path(e["file"]).name for e in of(events, "call") if e["function"] != "uv_fs_req_cleanup"},
                         {"behaviours.c", "common.h"})
        self.assertEqual(sorted(e["op"] for e in of(events, "work")), ["copyfile", "getaddrinfo", "getnameinfo"])
        for work in of(events, "work"):
            self.assertNotEqual(work["tid"], work["pid"])
            self.assertGreater(min(work["queued_ns"], work["duration_ns"], work["worker"]), 0)
            self.assertGreater(of(events, "callback", object=work["object"])[0]["delivery_ns"], 0)

    def test_the_rarer_kinds_of_callback(self):
        self.check_other_kinds()

    def test_the_rarer_kinds_of_callback_on_the_newest_libuv(self):
        self.check_other_kinds("--libuv", libuv("1.52.1"))

    def test_a_function_newer_than_the_build_is_traced(self):
        events = self.trace("--libuv", libuv("1.52.1"), program("behaviours"), "newer-function")
        self.assertEqual(of(events, "call", function="uv_pipe_connect2")[0]["path"], "/no/such/socket")
        self.assertEqual(of(events, "callback", kind="connect")[0]["error"], "ENOENT")

    def test_io_uring_is_told_from_the_pool(self):
        for setting in ("0", "1"):
            events = self.trace("--libuv", libuv("1.48.0"), "fs", env={"UV_USE_IO_URING": setting})
            ways = {(e["via"], e["tid"] != e["pid"]) for e in of(events, "work")}
            if setting == "1" and ways == {("pool", True)}:
                missing("a kernel that allows io_uring")
            self.assertEqual(ways, {("io_uring", False) if setting == "1" else ("pool", True)})
