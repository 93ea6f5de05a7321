"""Each finding on its broken program, and nothing on the fixed twin."""

import os
import re
import signal

from harness import NO_STALLS, SOURCE, UVTRACE, Case, call, libuv, marked_line, program, wait_until, warnings

MISTAKES = program("mistakes")
CODES = {
    "unclosed-handle": "timer#1 was stopped but never closed",
    "close-not-finished": "timer#1 is closing",
    "keeps-alive": "async#1 is active",
    "busy-loop": "idle#1 was active",
    "stall": r"on_stall \(timer#1\) held the loop for \d+ ms; its thread was computing",
    "sync-io": r"uv_fs_read .* blocked it for \d+ ms",
    "pool-wait": r"fs#1 .* queued for \d+ ms.*work#\d .*mistakes.c:\d+.*Then it ran for .* for delivery",
    "stale-clock": "timer#1 was set for 150 ms",
    "timer-starves-loop": "timer#1 .* fired 50 times",
    "wrong-thread": "uv_timer_start on timer#1 was called on thread",
    "nested-run": "default loop",
    "reused-while-closing": "timer#1",
    "missing-fs-cleanup": r"fs#1 \(uv_fs_stat\)",
    "write-backlog": r"pipe#1 had [\d,]{9} bytes queued.* oldest write was \d+ ms old",
    "fork-without-loop-fork": "uv_timer_start on timer#1",
}


class Findings(Case):
    def check_code(self, code):
        options = ["--libuv", libuv("1.44.2")] if code == "timer-starves-loop" else []
        # These two mistakes hold the loop for 150 ms, and their twins are held to the same limit.
        options += ["--stall", "140ms"] if code in ("stall", "sync-io") else NO_STALLS
        self.record(*options, MISTAKES, code, status=128 + signal.SIGALRM if code == "keeps-alive" else 0)
        finding, = [f for f in warnings(self.report()) if (f["code"], code) != ("stall", "sync-io")]
        self.assertEqual((finding["code"], finding["line"]), (code, marked_line("mistakes.c", code)))
        self.assertEqual(finding["file"], str(SOURCE / "tests/programs/mistakes.c"))
        self.assertRegex(finding["message"], CODES[code])
        self.assertEqual(finding["count"], 20 if code == "missing-fs-cleanup" else 1)
        self.assertRegex(self.uvtrace("report", "--fail-on", "warning", self.recording, status=1).stdout,
                         f"(?s){code}  mistakes.c:{finding['line']}.*Fix: ")

        self.record(*options, MISTAKES, code, "fixed")
        self.assertEqual(self.report()["findings"], [])
        self.uvtrace("report", "--fail-on", "warning", self.recording)

    def test_the_manual_explains_every_code(self):
        self.assertEqual(re.findall(r"^## `(.*)`", (SOURCE / "docs/findings.md").read_text(), re.M), list(CODES))

    def test_newer_libuv_does_not_let_a_timer_starve_the_loop(self):
        self.record(*NO_STALLS, "--libuv", libuv("1.48.0"), MISTAKES, "timer-starves-loop")
        self.assertEqual(self.report()["findings"], [])

    def assertStack(self, finding, state, function, mark):
        self.assertEqual((finding["code"], finding["state"]), ("stall", state))
        self.assertIn((function, marked_line("mistakes.c", mark)), [(f["function"], f["line"]) for f in finding["stack"]])

    def test_a_stall_has_the_stack_from_the_middle_of_it(self):
        self.record(MISTAKES, "stall")
        self.assertStack(self.report()["findings"][0], "computing", "crunch", "crunch")
        self.assertIn("warning: stall", self.uvtrace("run", MISTAKES, "stall").stdout)
        self.record("--stall", "10s", MISTAKES, "stall")
        self.assertEqual(self.report()["findings"], [])

    def test_a_stall_is_put_down_to_the_part_that_took_most_of_it(self):
        """Its stacks are taken at about 300, 450, 675 and 1,010 ms, the last in its short second part."""
        self.record("--stall", "400ms", MISTAKES, "stall-with-a-tail")
        self.assertStack(self.report()["findings"][0], "computing", "long_part", "long-part")

    def test_taking_the_stack_cuts_no_wait_short(self):
        for way in ("usleep", "read", "epoll", "write"):
            with self.subTest(way):
                self.record(MISTAKES, "wait", way)
                self.assertStack(self.report()["findings"][0], "waiting", "wait_in_callback", way)

    def ask_while_it_hangs(self, *scene):
        process = self.start(UVTRACE, "record", "-o", self.recording, MISTAKES, *scene)
        wait_until(lambda: call(UVTRACE, "report", "--fail-on", "warning", self.recording).returncode == 1)
        live = self.report()
        self.assertIsNone(process.poll())
        os.kill(live["loops"][0]["pid"], signal.SIGKILL)
        self.assertEqual(process.wait(), 137)
        return live["findings"], self.report()["findings"]

    def test_a_hung_program_can_be_asked_before_and_after_it_is_killed(self):
        for findings in self.ask_while_it_hangs("keeps-alive", "forever"):
            self.assertEqual([(f["code"], f["line"]) for f in findings],
                             [("keeps-alive", marked_line("mistakes.c", "keeps-alive"))])

    def test_a_callback_that_never_returns_is_a_stall(self):
        for findings in self.ask_while_it_hangs("wait", "forever"):
            self.assertStack(findings[0], "waiting", "wait_in_callback", "forever")

    def test_the_report_adds_up_to_the_events(self):
        events = self.trace("blocking")
        report = self.report()
        loop, = report["loops"]
        durations = {e["function"]: e["duration_ns"] for e in events if e["event"] == "callback"}
        self.assertEqual([(c["function"], c["count"], c["total_ns"], c["p99_ns"]) for c in loop["callbacks"]],
                         [(name, 1, durations[name], durations[name]) for name in ("on_job", "on_urgent")])
        self.assertEqual(loop["phases"]["timers"]["total_ns"], sum(durations.values()))
        self.assertEqual(loop["waiting_ns"], sum(e["duration_ns"] for e in events if e["event"] == "poll"))
        self.assertGreater(loop["working_ns"], 200e6)
        self.assertTrue(175e6 < loop["timer_lateness"]["worst_ns"] < report["duration_ns"])
        self.assertLessEqual(len(self.uvtrace("report", self.recording).stdout.splitlines()), 24)

    def test_the_report_has_the_pool_and_the_errors(self):
        self.record("errors", env={"UV_USE_IO_URING": "0"})
        loop, = self.report()["loops"]
        self.assertEqual([(e["function"], e["error"], e["in_callback"]) for e in loop["errors"]],
                         [("uv_fs_open", "ENOENT", False), ("uv_fs_open", "ENOENT", True)])
        self.assertEqual([(p["op"], p["queued"]["count"], p["delivery"]["count"]) for p in loop["pool"]], [("open", 1, 1)])

    def test_an_error_belongs_to_the_call_that_asked_for_its_callback(self):
        self.record(program("behaviours"), "reset")
        self.assertEqual([(e["function"], e["error"]) for e in self.report()["loops"][0]["errors"]],
                         [("uv_read_start", "ECONNRESET")])


for _code in CODES:
    setattr(Findings, f"test_{_code.replace('-', '_')}_and_its_twin", lambda self, code=_code: self.check_code(code))
