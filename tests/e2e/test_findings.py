"""Each finding on its broken program, and nothing on the fixed twin."""

import functools
import importlib
import os
import re
import signal

from harness import NO_STALLS, SOURCE, UVTRACE, Case, call, libuv, marked_line, pkg_config, program, wait_until
from twins import Twin, with_twins

MISTAKES = program("mistakes")
SHORT_STALL = ("--stall", "140ms")  # for mistakes that hold the loop for 150 ms, and for their twins
twin = functools.partial(Twin, "mistakes.c")
TWINS = [
    twin("unclosed-handle", "timer#1 was stopped but never closed"),
    twin("close-not-finished", "timer#1 is closing"),
    twin("keeps-alive", "async#1 is active", status=128 + signal.SIGALRM),
    twin("busy-loop", "idle#1 was active", count=None),
    twin("stall", r"on_stall \(timer#1\) held the loop for \d+ ms; its thread was computing", options=SHORT_STALL),
    twin("sync-io", r"uv_fs_read .* blocked it for \d+ ms", options=SHORT_STALL, also=("stall",), is_first=False),
    twin("pool-wait", r"fs#1 .* queued for \d+ ms.*work#\d .*mistakes.c:\d+.*Then it ran for .* for delivery"),
    twin("stale-clock", "timer#1 was set for 150 ms"),
    twin("timer-starves-loop", "timer#1 .* fired 50 times", libuv="1.44.2"),
    twin("wrong-thread", "uv_timer_start on timer#1 was called on thread"),
    twin("nested-run", "default loop"),
    twin("reused-while-closing", "timer#1"),
    twin("missing-fs-cleanup", r"fs#1 \(uv_fs_stat\)", count=20),
    twin("write-backlog", r"pipe#1 had [\d,]{9} bytes queued.* oldest write was \d+ ms old", also=("ended-in-flight",)),
    twin("fork-without-loop-fork", "uv_timer_start on timer#1"),
]


def rule_codes() -> set[str]:
    sources = "".join(path.read_text() for path in SOURCE.glob("tools/**/*.c"))
    return set(re.findall(r'\.code =\s*"([a-z0-9-]+)"', sources))


@with_twins(TWINS)
class Findings(Case):
    def test_every_rule_has_a_broken_program_and_a_fixed_twin(self):
        modules = [importlib.import_module(path.stem) for path in SOURCE.glob("tests/e2e/test_*.py")]
        notes = {code for module in modules for code in getattr(module, "NOTE_CODES", [])}
        self.assertEqual({twin.code for module in modules for twin in getattr(module, "TWINS", [])} | notes, rule_codes())

    def test_the_manual_explains_every_code(self):
        manual = "".join(path.read_text() for path in SOURCE.glob("docs/findings*.md"))
        self.assertEqual(set(re.findall(r"^##+ `(.*)`", manual, re.M)), rule_codes())

    def test_a_broken_rule_is_in_the_trace_after_its_call_and_has_its_places(self):
        line = marked_line("mistakes.c", "reused-while-closing")
        call_event, told = self.trace(MISTAKES, "reused-while-closing")[-2:]
        self.assertEqual((call_event["line"], told["event"], told["line"]), (line, "finding", line))
        for text in self.show(), self.uvtrace("run", MISTAKES, "reused-while-closing").stdout:
            self.assertRegex(text, rf"uv_timer_init .*mistakes.c:{line}\n +error: reused-while-closing: ")
        self.assertRegex(text, rf"mistakes.c:{line - 3}  uv_close began to close it.*\n +libuv: ")
        self.assertEqual([place["line"] for place in self.report()["findings"][0]["related"]], [line - 4, line - 3])

    def test_newer_libuv_does_not_let_a_timer_starve_the_loop(self):
        self.record(*NO_STALLS, "--libuv", libuv("1.48.0"), MISTAKES, "timer-starves-loop")
        self.assertEqual(self.report()["findings"], [])

    def assertStack(self, finding, state, function, mark):
        self.assertEqual((finding["code"], finding["state"]), ("stall", state))
        self.assertIn((function, marked_line("mistakes.c", mark)), [(f["function"], f["line"]) for f in finding["stack"]])

    def test_a_stall_has_the_stack_from_the_middle_of_it(self):
        self.record(MISTAKES, "stall")
        self.assertStack(self.report()["findings"][0], "computing", "crunch", "stall")
        self.assertIn("warning: stall", self.uvtrace("run", MISTAKES, "stall").stdout)
        self.record("--stall", "10s", MISTAKES, "stall")
        self.assertEqual(self.report()["findings"], [])

    def test_a_stall_is_put_down_to_the_part_that_took_most_of_it(self):
        """Its stacks are taken at about 300, 450, 675 and 1,010 ms, the last in its short second part."""
        self.record("--stall", "400ms", MISTAKES, "stall-with-a-tail")
        self.assertStack(self.report()["findings"][0], "computing", "long_part", "long-part")

    def test_a_stack_is_whole_though_it_was_taken_in_a_functions_last_instruction(self) -> None:
        """By then the frame pointer has been popped, but the unwind tables still place it on the stack."""
        numbers = range(40)
        (self.dir / "short.c").write_text("".join([
            "#include <uv.h>\n",
            *(f"void brief{n}(void) {{}}\nvoid work{n}(void) {{ for (int i = 0; i < 9999; i++) brief{n}(); }}\n"
              f"void slow{n}(uv_timer_t *timer) {{ for (uint64_t end = uv_hrtime() + 12000000; uv_hrtime() < end;) work{n}(); }}\n"
              for n in numbers),
            "int main(void) { static uv_timer_t timers[40];\n",
            *(f"uv_timer_init(uv_default_loop(), timers + {n}); uv_timer_start(timers + {n}, slow{n}, 0, 0);\n" for n in numbers),
            "return uv_run(uv_default_loop(), UV_RUN_DEFAULT); }\n"]))
        self.record("--stall", "4ms", self.compile(self.dir / "short.c", "-O0", *pkg_config("--cflags", "--libs", "libuv")))
        stacks = [[frame["function"] for frame in f["stack"]] for f in self.report()["findings"] if f["code"] == "stall" and "stack" in f]
        self.assertTrue(stacks)
        self.assertEqual([stack for stack in stacks if "main" not in stack], [])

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
        self.assertEqual(loop["waiting_ns"], sum(e["duration_ns"] for e in events if e["event"] == "poll" and e["timeout_ms"]))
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
