"""Children, those that outlive the program, and signals on their way to it."""

import collections
import os
import signal
import sys

from harness import NO_STALLS, UVTRACE, Case, of, program, texts

HARDSHIPS = program("hardships")
ECHO_SIGNALS = """
import os, signal, sys
if sys.argv[1] == "own-group":
    os.setpgid(0, 0)
wanted = {signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (got := signal.sigtimedwait(wanted, 60)) and got.si_signo == signal.SIGUSR1:
    print("got it", flush=True)
"""


class Processes(Case):
    def test_children_are_in_the_same_recording(self):
        for prefix in ([], ["env", "A=b"], ["sh", "-c", '"$0" "$@"; true']):
            events = self.trace("--", *prefix, HARDSHIPS, "forks")
            ticks = collections.Counter(e["pid"] for e in of(events, "callback", function="on_tick"))
            self.assertEqual(sorted(ticks.values()), [2, 3, 4])
            self.assertEqual({e["object"] for e in of(events, "callback")}, {"timer#1"})

    def test_a_child_that_outlives_the_program_is_followed_to_its_end(self):
        for command in ([HARDSHIPS, "daemon", 800], [HARDSHIPS, "spawn-and-go", 800],
                        ["sh", "-c", '"$0" ticks 800 & exit 4', HARDSHIPS]):
            with self.subTest(command):
                events = self.trace(*NO_STALLS, "--", *command, status=4)
                self.assertEqual(len(of(events, "callback", function="on_tick")), 800)
                self.assertNotIn("had not ended", self.show())
                self.assertIn("exited with status 4", self.show())
                self.assertEqual(self.report()["findings"], [])

    def test_run_keeps_the_output_of_a_child_that_outlives_the_program(self):
        self.uvtrace("run", "-o", self.recording, "--", "sh", "-c", "(sleep 0.8; echo late) &")
        self.assertEqual(texts(self.events()), ["late"])

    def test_record_does_not_wait_for_a_child_without_libuv(self):
        process = self.start(UVTRACE, "record", "-o", self.recording, "--", "sh", "-c", "sleep 200 & echo $!")
        self.addCleanup(os.kill, int(process.stdout.readline()), signal.SIGKILL)
        self.assertEqual(process.wait(100), 0)

    def test_a_signal_ends_the_wait_for_a_child_and_leaves_it_running(self):
        process = self.start(UVTRACE, "record", "-o", self.recording, "--", "sh", "-c",
                             '"$0" ticks 200000 & echo $!; exit 4', HARDSHIPS)
        child = int(process.stdout.readline())
        self.addCleanup(os.kill, child, signal.SIGKILL)
        self.assertIn("following what it left running", process.stderr.readline())
        process.terminate()
        self.assertEqual(process.wait(100), 4)
        self.assertIn("had not ended", self.show())

    def signals_received(self, group, send):
        process = self.start(UVTRACE, "record", "-o", self.recording, "--", sys.executable, "-c", ECHO_SIGNALS, group)
        self.assertEqual(process.stdout.readline(), "ready\n")
        first = send(process)
        process.terminate()
        return (first + process.stdout.read()).count("got it")

    def test_a_signal_reaches_the_program_once_however_it_was_sent(self):
        def to_group_while_uvtrace_is_stopped(process):
            """So that a second copy could not merge with the first."""
            process.send_signal(signal.SIGSTOP)
            os.killpg(process.pid, signal.SIGUSR1)
            first = process.stdout.readline()
            process.send_signal(signal.SIGCONT)
            return first
        self.assertEqual(self.signals_received("same-group", to_group_while_uvtrace_is_stopped), 1)
        self.assertEqual(self.signals_received("same-group", lambda p: p.send_signal(signal.SIGUSR1) or ""), 1)
        self.assertEqual(self.signals_received("own-group", lambda p: os.killpg(p.pid, signal.SIGUSR1) or ""), 1)
