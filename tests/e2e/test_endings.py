"""Crashes, hangs, spins and early ends are explained, and happen just as they would without uvtrace."""

import functools
import os
import signal

from harness import NO_STALLS, UVTRACE, Case, call, marked_line, program, wait_until, warnings
from twins import Twin, with_twins

CRASHES, HANGS = program("crashes"), program("hangs")
SEGV, ABRT, PIPE, ALRM = (128 + number for number in (signal.SIGSEGV, signal.SIGABRT, signal.SIGPIPE, signal.SIGALRM))
crash = functools.partial(Twin, "crashes.c")
hang = functools.partial(Twin, "hangs.c", status=ALRM)
spin = functools.partial(Twin, "spins.c", "busy-loop", count=None)
early = functools.partial(Twin, "early_ends.c")
TWINS = [
    crash("crash", r"SIGSEGV in on_touch \(timer#1\), in the timers phase.*NULL pointer.*record --check", status=SEGV),
    crash("crash", r"SIGABRT .*Assertion `is_fixed' failed", "assertion", status=ABRT),
    crash("crash", "called a NULL function pointer", "null-call", status=SEGV),
    crash("crash", r"\(work#1\), on pool worker 1. The stack overflowed", "overflow", status=SEGV),
    crash("crash", "SIGSEGV after uv_run", "after-jump", status=SEGV),
    crash("crash", r"SIGABRT in smash \(timer#1\)", "smashed", status=ABRT),
    crash("sigpipe", "wrote to pipe#1 after the peer had left", status=PIPE),
    crash("sigpipe", "oldest write", "queued-sigpipe", status=PIPE),
    hang("hang", "before uv_run: the main thread is blocked"),
    hang("hang", r"is exiting, and waits for pool worker 1 to end; .* fs#1 \(uv_fs_read\)", "at-exit"),
    hang("hang", "pool worker 1 is blocked in work#1", "in-job"),
    hang("hang", "in uv_write on pipe#1", "inside-libuv"),
    hang("hang", "descriptor of pipe#1 in blocking mode", "made-blocking"),
    hang("keeps-alive", "check#1 .* does not end poll's wait", "check-alone"),
    hang("deadlock", r"mutex that thread \d+ holds; thread \d+ waits for a mutex that the main thread holds"),
    spin("poll#1 watches for UV_WRITABLE", "writable"),
    spin("poll#1 watches a descriptor that was always ready", "at-eof"),
    spin("async#. was sent again and again", "async"),
    spin("timer#2 was started again and again", "timer", libuv="1.48.0"),
    spin("default loop was run again and again with UV_RUN_NOWAIT", "nowait"),
    spin("with nothing to wait for", "rerun"),
    spin("pipe#1 had input", "no-buffer"),
    spin(r"connect#\d+ failed at once", "reconnect"),
    spin(r"fs#\d+ was at the end of its file", "read-at-end"),
    hang("loop-not-run", "Another thread sent to the loop later", "sent-too-late", also=("hang",)),
    early("loop-not-run", "timer#1 .* default loop, which was never run"),
    early("loop-not-run", "The program ran default loop instead", "wrong-loop"),
    early("loop-not-run", "not run again", "started-late"),
    early("ended-in-flight", "UV_RUN_NOWAIT runs only one iteration", "one-step"),
    early("ended-in-flight", "write#1 .* bytes were not all written"),
    early("closed-before-written", "write#1 was cancelled .* 262,144 bytes"),
    early("unreferenced-never-fired", "before timer#1 had any callback"),
    early("unread-connection", "tcp#2 was connected here"),
    early("ignored-error", r"uv_listen on tcp#2 \(127.0.0.1:\d+\) failed with EADDRINUSE"),
]


@with_twins(TWINS)
class Endings(Case):
    def record_ending(self, status: int, *command: str) -> list[dict]:
        result = call(UVTRACE, "record", "-o", self.recording, *NO_STALLS, *command)
        self.assertEqual(result.returncode, status, result.stderr)
        return warnings(self.report())

    def assert_crash_in_touch(self, findings: list[dict]) -> None:
        self.assertEqual([(f["code"], f["line"]) for f in findings], [("crash", marked_line("crashes.c", "crash"))])
        self.assertIn("NULL pointer", findings[0]["message"])

    def test_a_crash_has_its_whole_stack_and_is_in_the_trace(self):
        finding, = self.record_ending(SEGV, CRASHES, "crash")
        self.assertEqual([f["function"] for f in finding["stack"] if (f.get("file") or "").endswith("crashes.c")],
                         ["touch", "on_touch", "crash", "main"])
        self.assertRegex(self.show(), r"on_touch.*\n +error: crash: SIGSEGV")
        self.assertIn('"code":"crash"', self.uvtrace("show", "--json", self.recording).stdout.replace(" ", ""))

    def test_a_childs_crash_is_reported_and_its_parent_sees_the_signal(self):
        self.assert_crash_in_touch(self.record_ending(0, CRASHES, "in-child"))
        self.assertIn(f"> {signal.SIGSEGV.value}\n", self.show())

    def test_the_programs_own_handler_runs_and_the_fault_is_still_explained(self):
        for way, status in ("exit", 7), ("raise", SEGV), ("once", SEGV):
            with self.subTest(way):
                self.assert_crash_in_touch(self.record_ending(status, CRASHES, "handled", way))

    def test_a_fault_that_the_program_recovers_from_is_no_crash(self):
        self.assertEqual(self.record_ending(0, CRASHES, "handled", "jump"), [])

    def test_the_program_is_told_of_its_own_actions_and_signal_stack(self):
        traced = self.uvtrace("record", "-o", self.recording, CRASHES, "actions")
        self.assertEqual(traced.stdout, call(CRASHES, "actions").stdout)

    def test_a_live_deadlock_has_both_stacks_and_so_has_an_interrupted_one(self):
        process = self.start(UVTRACE, "record", "-o", self.recording, *NO_STALLS, HANGS, "deadlock", "forever")
        wait_until(lambda: "deadlock  " in call(UVTRACE, "report", self.recording).stdout)
        live = self.report()
        os.kill(live["loops"][0]["pid"], signal.SIGTERM)
        process.wait()
        for report in live, self.report():
            finding, = report["findings"]
            other, = finding["threads"]
            self.assertIn(marked_line("hangs.c", "deadlock"), [frame.get("line") for frame in finding["stack"]])
            self.assertIn(marked_line("hangs.c", "other-lock"), [frame.get("line") for frame in other["stack"]])

    def test_a_server_on_another_thread_is_no_hang_and_keeps_its_listener(self):
        self.assertEqual(self.record_ending(ALRM, HANGS, "healthy"), [])
        self.assertNotIn("close", " ".join(finding["fix"] for finding in self.report()["findings"]).lower())

    def test_a_spinning_loop_is_not_waiting(self):
        self.assertEqual([f["code"] for f in self.record_ending(ALRM, program("spins"), "writable", "interrupted")], ["busy-loop"])
        loop, = self.report()["loops"]
        self.assertLess(loop["waiting_ns"], loop["working_ns"])

    def test_an_error_that_the_program_reports_is_only_a_note(self):
        self.assertEqual(self.record_ending(0, program("early_ends"), "ignored-error", "told"), [])
        self.assertIn("EADDRINUSE", self.uvtrace("report", self.recording).stdout)

    def test_a_hang_is_explained_even_if_the_program_handles_the_interruption(self):
        process = self.start(UVTRACE, "record", "-o", self.recording, HANGS, "with-handler", "forever")
        wait_until(lambda: "hang  " in call(UVTRACE, "report", self.recording).stdout)
        process.terminate()
        self.assertEqual(process.wait(), 0)
        self.assertEqual([(f["code"], f["line"]) for f in self.report()["findings"]], [("hang", marked_line("hangs.c", "hang"))])

    def test_a_loop_that_is_embedded_in_another_is_no_hang(self):
        self.assertEqual(self.record_ending(ALRM, HANGS, "embedded"), [])
