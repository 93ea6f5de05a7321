"""uvtrace as part of a shell's job: pipelines, stops, and closed streams."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from harness import TIMEOUT, UVTRACE, Case, of, texts, wait_until


def state(pid: int) -> str:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


class Jobs(Case):
    def test_a_pipeline_ends_as_it_does_without_uvtrace(self) -> None:
        for script, status in [("while echo a; do :; done", 141),
                               ("while echo a >&2; do :; done", 141),
                               ("trap '' PIPE; while echo a; do :; done 2>&-; exit 7", 7)]:
            for prefix in ([], [UVTRACE, "run", "--"]):
                with self.subTest(script, prefix=prefix):
                    self.check("bash", "-c", '"$@" 2>&1 | head -3; exit ${PIPESTATUS[0]}', "-",
                               *prefix, "sh", "-c", script, status=status)

    def start_job(self, command: str, script: str) -> tuple["subprocess.Popen[str]", int]:
        """Starts uvtrace as a shell does: the kernel ignores SIGTSTP in a session of its own."""
        path = self.dir / "pid"
        path.unlink(missing_ok=True)
        job = subprocess.Popen([UVTRACE, command, "-o", self.recording, "--", "sh", "-c", f'echo $$ > "$0"; {script}', path],
                               stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, process_group=0)
        self.addCleanup(self.end, job)
        return job, int(wait_until(lambda: path.exists() and path.read_text()))

    def stop_signal(self, job: "subprocess.Popen[str]") -> int:
        return wait_until(lambda: os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WNOHANG)).si_status

    def test_uvtrace_stops_with_the_program_and_both_go_on_whichever_is_continued(self) -> None:
        for command, name, whom in [("record", "TSTP", "group"), ("run", "STOP", "uvtrace"), ("record", "TTIN", "program")]:
            with self.subTest(name):
                job, pid = self.start_job(command, f"kill -{name} $$; echo resumed; exit 5")
                self.assertEqual(self.stop_signal(job), signal.Signals["SIG" + name])
                os.kill({"group": -job.pid, "uvtrace": job.pid, "program": pid}[whom], signal.SIGCONT)
                self.assertEqual(job.wait(TIMEOUT), 5)
                self.assertEqual(texts(self.events()), ["resumed"])

    def test_ctrl_z_stops_both(self) -> None:
        for send in (os.killpg, os.kill):
            job, pid = self.start_job("record", "read line; exit 5")
            send(job.pid, signal.SIGTSTP)
            self.assertEqual((self.stop_signal(job), state(pid)), (signal.SIGTSTP, "T"))
            os.killpg(job.pid, signal.SIGCONT)
            job.communicate("\n", TIMEOUT)
            self.assertEqual(job.returncode, 5)

    def test_ctrl_z_does_not_stop_uvtrace_if_the_program_goes_on(self) -> None:
        job, _ = self.start_job("record", "trap 'exit 6' TSTP; kill -TSTP 0; read line")
        self.assertEqual(job.wait(TIMEOUT), 6)

    def test_closed_streams_stay_closed_and_the_recording_whole(self) -> None:
        script = 'for n in 0 1 2; do [ -e /proc/self/fd/$n ] || closed=$closed$n; done; echo $closed > "$0"; echo a; echo b >&2; exit 3'
        for command in ("run", "record"):
            for closed in ("0", "1", "2", "012"):
                with self.subTest(command, closed=closed):
                    self.check("sh", "-c", '"$@" ' + " ".join(f"{n}>&-" for n in closed), "-", UVTRACE, command,
                               "-o", self.recording, "--", "sh", "-c", script, self.dir / "closed", status=3)
                    self.assertEqual((self.dir / "closed").read_text().strip(), closed)
                    events = self.events()
                    self.assertEqual(texts(events, stream="stdout"), [] if "1" in closed else ["a"])
                    self.assertEqual(texts(events, stream="stderr")[-1:], [] if "2" in closed else ["b"])
                    self.assertEqual(of(events, "lost"), [])

    def interrupt_twice(self, first: Callable[[int, int], None], pause: float) -> "subprocess.Popen[str]":
        """The second signal is for the group. The program ignores both."""
        job, pid = self.start_job("run", "trap '' INT; exec sh -c 'read line; exit 5'")
        wait_until(lambda: b"trap" not in Path(f"/proc/{pid}/cmdline").read_bytes())
        for send in first, os.killpg:
            send(job.pid, signal.SIGINT)
            wait_until(lambda: state(job.pid) == "Z" or re.search(r"ShdPnd:\s+0+\n", Path(f"/proc/{job.pid}/status").read_text()))
            time.sleep(pause)
        return job

    def test_a_second_ctrl_c_kills_the_program(self) -> None:
        self.assertEqual(self.interrupt_twice(os.killpg, 0.3).wait(TIMEOUT), 128 + signal.SIGKILL)

    def test_the_two_signals_that_timeout_sends_are_one_ctrl_c(self) -> None:
        job = self.interrupt_twice(os.kill, 0.02)
        job.communicate("\n", TIMEOUT)
        self.assertEqual(job.returncode, 5)

    def test_other_signals_that_timeout_can_send_reach_the_program(self) -> None:
        for number in signal.SIGALRM, signal.SIGABRT, signal.SIGRTMIN:
            job, _ = self.start_job("record", f"trap 'exit 5' {int(number)}; : > \"$0.{int(number)}\"; read line")
            wait_until((self.dir / f"pid.{int(number)}").exists)
            job.send_signal(number)
            self.assertEqual(job.wait(TIMEOUT), 5)
