"""Nothing is lost, and the program is not harmed, whatever happens to either side."""

import os
import random
import resource
import shutil
import signal
import struct

from harness import NO_STALLS, SOURCE, UVTRACE, Case, call, marked_line, of, program, texts, wait_until

HARDSHIPS = program("hardships")


class Survival(Case):
    def test_a_dying_program_keeps_every_event_and_shows_where_it_died(self):
        for how, status in [("kill", 137), ("crash", 139), ("abort", 134), ("_exit", 3), ("exec", 0)]:
            with self.subTest(how):
                events = self.trace(HARDSHIPS, "die", how, status=status)
                callbacks = [(e["function"], e["duration_ns"] is None) for e in of(events, "callback")]
                after = [("on_tick", False)] * 2 if how == "exec" else []
                self.assertEqual(callbacks, [("on_tick", False)] * 5 + [("on_last_tick", True)] + after)
                self.assertEqual(texts(events), ["last words"])
                self.assertIn("on_last_tick (timer#1) never returned", self.show())

    def test_a_program_can_end_while_one_of_its_threads_is_being_sampled(self) -> None:
        """A thread that dies while it is traced keeps its whole process from ending, until its tracer has waited for it."""
        for parent in [[], ["sh", "-c", '"$@"; exit $?', "sh"]] * 10:
            self.record("--stall", "2ms", "--", *parent, HARDSHIPS, "exit-in-sample", status=3)

    def start_on_cue(self, *command):
        process = self.start(UVTRACE, *command, "-o", self.recording, HARDSHIPS, "spin-on-cue", self.dir / "cue")
        wait_until(lambda: "ready" in call(UVTRACE, "show", self.recording).stdout)
        return process

    def cue_and_wait(self):
        (self.dir / "cue").touch()
        wait_until(lambda: not (self.dir / "cue").exists())

    def test_the_program_outlives_a_killed_recorder(self):
        for command in ("record", "run"):
            self.recording.unlink(missing_ok=True)
            process = self.start_on_cue(command)
            self.assertIn("still being written", self.uvtrace("show", self.recording).stderr)
            process.kill()
            process.wait()
            self.cue_and_wait()
            result = self.uvtrace("show", self.recording)
            self.assertIn("> ready", result.stdout)
            self.assertIn("never finished", result.stderr)

    def test_output_still_arrives_once_the_recorder_is_killed(self):
        script = 'echo early; while [ ! -e "$0" ]; do sleep 0.05; done; echo late; echo trouble >&2'
        process = self.start(UVTRACE, "run", "--", "sh", "-c", script, self.dir / "cue")
        while "early" not in next(process.stdout):
            pass
        process.kill()
        (self.dir / "cue").touch()
        self.assertEqual(process.communicate(), ("late\n", "trouble\n"))

    def assertLossShownByEveryView(self):
        lost = self.report()["lost"]
        self.assertGreater(lost, 0)
        self.assertEqual(sum(e["count"] for e in of(self.events("--iterations", "1"), "lost")), lost)
        for view in (["show"], ["report"], ["diagram"]):
            self.assertIn(f"{lost:,} events lost", self.uvtrace(*view, self.recording).stdout)
        self.assertIn(f"{lost} events were lost", self.uvtrace("diff", self.recording, self.recording).stderr)
        for name, shown in [("out.json", f"{lost:,} events lost"), ("out.html", f'"lost":{lost}')]:
            self.uvtrace("export", "-o", self.dir / name, self.recording)
            self.assertIn(shown, (self.dir / name).read_text())

    def test_a_stopped_recorder_costs_events_that_are_counted(self):
        process = self.start_on_cue("record")
        process.send_signal(signal.SIGSTOP)
        self.cue_and_wait()
        process.send_signal(signal.SIGCONT)
        self.assertEqual(process.wait(), 0)
        self.assertLossShownByEveryView()

    def test_a_full_disk_costs_events_that_are_counted(self):
        result = self.record(HARDSHIPS, "spin", 100_000,
                             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
        self.assertEqual(result.stdout, "spun 100000\n")
        self.assertIn("events were lost", result.stderr)
        report = self.report()
        # An iteration is four records. The others that are lost, such as names and pauses, vary with the load.
        self.assertTrue(99_990 <= report["iterations"] + report["lost"] / 4 <= 100_100, report)
        self.assertLossShownByEveryView()

    def test_a_slow_reader_loses_nothing_and_a_closed_pipe_ends_the_program(self):
        command = [UVTRACE, "run", "--", "sh", "-c", '"$0" repeats chatty && touch "$1"', program("behaviours")]
        slow = self.start(*command, self.dir / "slow")
        wait_until((self.dir / "slow").exists)
        self.assertEqual(slow.stdout.read().count("> line "), 50_000)
        closed = self.start(*command, self.dir / "closed")
        closed.stdout.close()
        self.assertEqual((closed.wait(), closed.stderr.read()), (128 + signal.SIGPIPE, ""))
        self.assertFalse((self.dir / "closed").exists())

    def test_a_jump_out_of_uv_run(self):
        events = self.trace(*NO_STALLS, HARDSHIPS, "jump")
        self.assertEqual(len(of(events, "callback", function="on_tick")), 2)
        self.assertEqual(self.report()["findings"], [])

    def test_a_program_without_descriptors(self):
        events = self.trace(HARDSHIPS, "no-descriptors")
        self.assertEqual((len(of(events, "callback")), len(of(events, "work"))), (4, 1))

    def test_keep_last_is_bounded_and_keeps_old_names(self):
        self.record("--keep-last", "64K", HARDSHIPS, "spin", 500_000)
        self.assertEqual(os.listdir(self.dir), ["trace.uvt"])
        self.assertLessEqual(self.recording.stat().st_size, 64 << 10)
        numbers = [e["iteration"] for e in of(self.events(), "callback", function="on_spin", object="idle#1")]
        self.assertEqual(numbers, list(range(500_001 - len(numbers), 500_001)))
        self.assertTrue(1000 < len(numbers) < 500_000)
        line = marked_line("hardships.c", "old-timer")
        self.assertIn(f"timer#1 was never closed. It was created at hardships.c:{line}", self.show())
        self.uvtrace("diagram", self.recording)

    def test_a_recording_does_not_need_its_binary(self):
        binary = shutil.copy(HARDSHIPS, self.dir)
        self.record(binary, "ticks", 2)
        before = self.show()
        os.remove(binary)
        self.assertEqual(self.show(), before)
        self.assertRegex(before, r"on_tick \(timer#1\).*hardships.c:\d+")

    def test_a_truncated_recording_is_read_up_to_the_cut(self):
        whole = of(self.trace(HARDSHIPS, "ticks", 40), "callback")
        data = self.recording.read_bytes()
        counts = []
        for size in sorted(random.Random(1).sample(range(48, len(data)), 12)) + [len(data) - 1]:
            self.recording.write_bytes(data[:size])
            self.assertIn("truncated", self.uvtrace("show", self.recording).stderr)
            part = [e for e in of(self.events(), "callback") if e["duration_ns"] is not None]
            self.assertEqual(part, whole[:len(part)])
            counts.append(len(part))
        self.assertEqual(counts, sorted(counts))
        self.assertGreater(counts[-1], 0)

    def test_a_damaged_or_newer_recording_is_refused(self):
        self.record("timers")
        data = self.recording.read_bytes()
        for at in [16, 48, 51, *random.Random(2).sample(range(12, len(data)), 30)]:
            self.recording.write_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1:])
            self.assertRefused(["report", self.recording], "damaged")
        self.recording.write_bytes(data[:8] + struct.pack("<I", 3) + data[12:])
        self.assertRefused(["show", self.recording], "format version 3")

    def test_a_version_1_recording_opens(self):
        """It is of the tcp-echo example, on libuv 1.44.2."""
        self.recording = SOURCE / "tests/data/version-1.uvt"
        events = self.events()
        self.assertEqual(texts(events), ["echoed: ping"])
        self.assertEqual({e["function"] for e in of(events, "callback")},
                         {"on_connection", "on_connect", "on_write", "on_alloc", "on_server_read", "on_client_read",
                          "on_access"})
        self.assertEqual([(e["op"], e["path"]) for e in of(events, "work")], [("access", ".")])
        self.assertEqual(of(events, "call")[-1]["function"], "uv_loop_close")
        self.assertEqual(self.uvtrace("diagram", self.recording).stderr, "")
