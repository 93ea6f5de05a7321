"""uvtrace inspect, on processes that each test starts itself."""

import json
import os
import pty
import random
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

from harness import (NO_STALLS, SOURCE, UNSHARE, UVTRACE, VERSIONS, Case, call, libuv, marked_line, missing, need,
                     program, wait_until)

Json = dict[str, Any]
INSPECTED = program("inspected")
WITHOUT_PERF = [INSPECTED, "without-perf"]
SCRIPT = SOURCE / "tests/scripts/inspected.js"
PHASES = ["timers", "idle", "prepare", "poll", "check", "closing"]


def on(version: str) -> dict[str, str]:
    return {**os.environ, "LD_LIBRARY_PATH": f"{libuv(version)}/lib"}


def functions(stack: list[Json]) -> list[str]:
    return [frame["function"] for frame in stack]


def codes(report: Json) -> list[str]:
    return [finding["code"] for finding in report["findings"] if finding["severity"] != "note"]


class Inspecting(Case):
    def ready(self, *words: Any, **options: Any) -> subprocess.Popen[str]:
        """Starts a program, and keeps what it prints until it says that it is ready."""
        process = self.start(*words, **options)
        self.printed = self.lines_until_ready(process)
        return process

    def lines_until_ready(self, process: subprocess.Popen[str]) -> list[str]:
        lines = []
        while (line := process.stdout.readline()) != "ready\n":
            self.assertTrue(line, "the program ended")
            lines.append(line)
        return lines

    def inspect(self, pid: int, *options: Any, time: str = "0", through: list[str] | None = None) -> Json:
        return json.loads(self.check(*(through or []), UVTRACE, "inspect", "--json", "--for", time, *options, pid).stdout)

    def waiting(self, pid: int, *options: Any) -> Json:
        """The program says that it is ready just before it waits."""
        return wait_until(lambda: (report := self.inspect(pid, *options))["loops"][-1]["state"] == "waiting" and report)

    def found(self, pid: int, code: str, **how: Any) -> Json:
        """On a busy machine, one short inspection may get too few samples."""
        return wait_until(lambda: code in codes(report := self.inspect(pid, **how)) and report)


class Handles(Inspecting):
    def assertAgreesWithWalk(self, *words: Any, pid: Any = None, has_names: bool = True, **options: Any) -> None:
        process = self.ready(*words, **options)
        expected = [json.loads(line) for line in self.printed]
        loop, = self.waiting(pid(process) if pid else process.pid)["loops"]
        self.assertEqual((loop["phase"], loop["handle_list"], len(loop["handles"])), ("poll", "whole", len(expected)))
        keys = {"type", "active", "referenced", "closing", "fd", "address", "peer", "repeat_ms", "pid", "signal", "path"}
        keys |= {"callback"} if has_names else set()
        for seen, walked in zip(loop["handles"], expected):
            callback = walked.get("callback")
            self.assertEqual((seen.get("reading", False), seen.get("at_end", False)),
                             (callback in ("on_read", "on_datagram"), callback == "(at its end)"), seen)
            if seen.get("at_end"):  # whether libuv keeps the callback then depends on its version
                walked["callback"] = seen.get("callback")
            self.assertEqual({key: seen.get(key) for key in keys}, {key: walked.get(key) for key in keys})
            self.assertTrue(0 <= walked.get("due_ms", 0) - seen.get("due_ms", 0) < 300000, (seen, walked))
        self.end(process)

    def test_the_list_is_uv_walks_on_random_programs_and_every_libuv(self) -> None:
        for seed in range(int(os.environ.get("UVTRACE_SEEDS", 12))):
            version = [None, *VERSIONS][seed % (len(VERSIONS) + 1)]  # the first is the system's
            with self.subTest(seed=seed):
                self.assertAgreesWithWalk(program("random_handles"), seed, self.dir, env=version and on(version))

    def test_a_built_in_libuv_is_read_with_no_symbol_at_all(self) -> None:
        prefix = libuv("1.51.0")
        flags = [f"-I{prefix}/include", f"{prefix}/lib/libuv.a", "-s"]
        self.assertAgreesWithWalk(self.compile("random_handles.c", *flags), 100, self.dir, has_names=False)
        binary = self.compile("inspected.c", *flags)
        for phase in PHASES[:-1]:
            process = self.ready(binary, "stall", phase)
            loop, = self.inspect(process.pid)["loops"]
            self.assertEqual((loop["state"], loop["phase"], loop["phase_inferred"]), ("running", phase, True))
            self.end(process)

    def test_a_process_that_is_being_recorded_shows_its_own_callbacks(self) -> None:
        def child(recorder: subprocess.Popen[str]) -> int:
            children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
            return next(int(pid) for pid in children if Path(f"/proc/{pid}/exe").resolve().parent.name == "tests")

        record = [UVTRACE, "record", "-o", self.recording, *NO_STALLS]
        self.assertAgreesWithWalk(*record, program("random_handles"), 101, self.dir, pid=child)
        loop, = self.inspect(child(self.ready(*record, INSPECTED, "stall", "idle")))["loops"]
        self.assertEqual((loop["phase"], loop["callback"]), ("idle", "stall_idle"))

    def test_the_list_is_that_of_nodes_own_report(self) -> None:
        def essence(handle: Json) -> tuple[Any, ...]:
            ends = [handle.get(key) for key in ("localEndpoint", "remoteEndpoint")]
            address, peer = (end and f"{end.get('ip4', end['host'])}:{end['port']}".replace("localhost", "127.0.0.1") for end in ends)
            return handle["type"], handle["is_active"], handle["is_referenced"], handle.get("fd"), address, peer, handle.get("filename")

        process = self.ready(need("node"), SCRIPT)
        expected = [essence(handle) for handle in json.loads(self.printed[0]) if handle["type"] != "loop"]
        loop = wait_until(lambda: (first := self.inspect(process.pid, "--all")["loops"][0])["state"] == "waiting" and first)
        seen = [tuple(handle.get(key) for key in ("type", "active", "referenced", "fd", "address", "peer", "path"))
                for handle in loop["handles"] if not handle.get("internal")]
        # Node's report is made inside the timer's callback, and only then is the timer started again.
        self.assertEqual([row for row in seen if row[0] != "timer"], [row for row in expected if row[0] != "timer"])
        main, worker = self.inspect(process.pid)["loops"]
        self.assertEqual((main["tid"], worker["tid"] == process.pid), (process.pid, False))
        self.assertLessEqual({"tcp", "timer", "fs_event", "signal"}, types := {handle["type"] for handle in main["handles"]})
        self.assertFalse(types & {"check", "prepare", "idle"})

    def test_like_handles_are_one_counted_line(self) -> None:
        process = self.ready(INSPECTED, "many", 100000)
        text = self.uvtrace("inspect", "--for", "0", process.pid).stdout
        self.assertRegex(text, r"\n    100,000 x timer +active +the first due in .*; on_never \(inspected.c:\d+\)\n")
        self.assertIn("handles-pile-up", text)
        self.assertLess(text.count("\n"), 40)

    def test_handles_that_stay_are_all_listed_while_others_come_and_go(self) -> None:
        process = self.ready(INSPECTED, "churn")
        for _ in range(5):
            loop, = self.inspect(process.pid)["loops"]
            callbacks = [handle.get("callback") for handle in loop["handles"]]
            self.assertEqual(callbacks.count("on_never"), 100)
            self.assertLessEqual(set(callbacks), {"on_never", "on_ready", "on_churn", "on_short_lived", "free_handle", None})
            self.assertIn(loop["handle_list"], ["whole", "changing"])

    def test_a_broken_list_is_called_corrupt_and_read_from_both_ends(self) -> None:
        for how in ["cycle", "wild"]:
            loop, = self.waiting(self.ready(INSPECTED, "broken", how).pid)["loops"]
            self.assertEqual((loop["handle_list"], len(loop["handles"])), ("corrupt", 11))


class Activity(Inspecting):
    def test_a_stall_has_its_phase_callback_and_line_on_every_libuv(self) -> None:
        for number, phase in enumerate(PHASES * 2):
            # The system's libuv may be stripped.
            env = on(VERSIONS[number % len(VERSIONS)]) if number < len(PHASES) else None
            with self.subTest(phase=phase, number=number):
                process = self.ready(INSPECTED, "stall", phase, env=env)
                report = self.found(process.pid, "stall", time="50ms")
                self.end(process)
                loop, = report["loops"]
                self.assertEqual((loop["tid"], loop["state"], loop["phase"], loop["callback"]),
                                 (process.pid, "running", phase, f"stall_{phase.replace('timers', 'timer')}"))
                self.assertIn("main", functions(loop["stack"]))
                self.assertEqual(loop["sampled"]["waiting_ns"], 0)
                self.assertEqual((codes(report), report["findings"][0]["function"]), (["stall"], "compute"))

    def test_a_blocked_callback_has_its_stack_and_is_never_woken(self) -> None:
        process = self.ready(INSPECTED, "blocked")
        wait_until(lambda: self.inspect(process.pid)["loops"][0]["thread_state"] == "waiting")
        runs = Path(f"/proc/{process.pid}/schedstat").read_text()
        finding = self.found(process.pid, "stall", time="50ms")["findings"][0]
        self.assertEqual((finding["line"], finding["state"]), (marked_line("inspected.c", "block"), "waiting"))
        self.assertEqual(Path(f"/proc/{process.pid}/schedstat").read_text(), runs)

    def test_a_stall_in_generated_code_is_traced_back_to_its_callback(self) -> None:
        report = self.found(self.ready(INSPECTED, "generated").pid, "stall", time="600ms")
        self.assertEqual((report["loops"][0]["phase"], report["loops"][0]["callback"]), ("timers", "on_generating_timer"))
        self.assertEqual([finding["code"] for finding in report["findings"]], ["stall"])

    def test_a_script_that_stalls_has_its_javascript_line(self) -> None:
        finding = self.found(self.ready(need("node"), SCRIPT, "stall").pid, "stall", time="100ms")["findings"][0]
        self.assertEqual((finding["function"], finding["line"]), ("crunch", marked_line(SCRIPT, "crunch")))
        self.assertIn("report", functions(finding["stack"]))

    def test_a_spin_names_the_handle_that_drives_it(self) -> None:
        for driver, version in [("idle", "1.44.2"), ("poll", "1.52.1")]:
            process = self.ready(INSPECTED, "spin", driver, env=on(version))
            report = self.found(process.pid, "busy-loop", time="200ms")
            self.end(process)
            self.assertEqual((codes(report), report["findings"][0]["function"]), (["busy-loop"], f"on_spin_{driver}"))

    def test_a_loop_that_is_never_run_is_a_hang(self) -> None:
        report = self.found(self.ready(INSPECTED, "before-run").pid, "hang", time="250ms")
        self.assertEqual((report["loops"][0]["state"], report["findings"][0]["function"]), ("outside", "compute"))

    def test_a_loop_that_is_embedded_in_another_wait_is_only_a_note(self) -> None:
        pid = self.ready(INSPECTED, "embedded").pid
        report = wait_until(lambda: (found := self.inspect(pid, time="300ms"))["findings"] and found)
        self.assertEqual([(f["code"], f["severity"]) for f in report["findings"]], [("hang", "note")])

    def test_a_run_inside_a_callback_holds_the_outer_loop(self) -> None:
        outer, inner = self.waiting(self.ready(INSPECTED, "nested").pid)["loops"]
        self.assertEqual((outer["state"], outer["callback"], inner["tid"]), ("running", "on_outer_timer", outer["tid"]))

    def test_a_loop_outlives_the_main_thread(self) -> None:
        process = self.ready(INSPECTED, "main-exits")
        wait_until(lambda: ") Z " in Path(f"/proc/{process.pid}/stat").read_text())
        report = self.waiting(process.pid)
        self.assertNotEqual(report["loops"][0]["tid"], process.pid)
        self.assertEqual((codes(report), report["findings"][0]["function"]), (["keeps-alive"], "on_never"))

    def test_a_full_pool_shows_each_workers_job_and_the_queue(self) -> None:
        os.mkfifo(fifo := self.dir / "no writer")
        for env in [None, on("1.52.1")]:
            report = self.found(self.ready(INSPECTED, "full-pool", fifo, env=env).pid, "pool-wait", time="100ms")
            self.assertEqual(sorted((worker["call"], worker.get("callback") or worker["path"]) for worker in report["workers"]),
                             [("uv_fs_copyfile", str(fifo))] + [("uv_queue_work", "stuck_job")] * 3)
            self.assertEqual((report["loops"][0]["requests"], report["loops"][0]["requests_queued"]), (6, 2))
            self.assertEqual(codes(report), ["pool-wait"])

    def test_a_write_backlog_names_the_peer(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
            report = self.found(self.ready(INSPECTED, "backlog", port).pid, "write-backlog")
            with server.accept()[0] as connection:
                client, = report["loops"][0]["handles"]
                self.assertEqual((client["address"], client["peer"]), (f"127.0.0.1:{connection.getpeername()[1]}", f"127.0.0.1:{port}"))
        self.assertTrue(1 << 20 < client["write_queue"] < 32 << 20)
        self.assertIn(client["peer"], report["findings"][0]["message"])


class Surroundings(Inspecting):
    def assertStalled(self, pid: int, **how: Any) -> Json:
        report = self.found(pid, "stall", time="100ms", **how)
        self.assertEqual(report["findings"][0]["function"], "compute")
        self.assertIn("stall_timer", functions(report["findings"][0]["stack"]))
        return report

    def test_a_binary_that_was_replaced_is_named_from_the_one_that_runs(self) -> None:
        binary = Path(shutil.copy(INSPECTED, self.dir / "server"))
        process = self.ready(binary, "stall")
        binary.unlink()
        shutil.copy(program("random_handles"), binary)
        self.assertStalled(process.pid)

    def test_a_binary_in_another_mount_namespace_is_named(self) -> None:
        if call(*UNSHARE, "true").returncode:
            missing("mount namespaces")
        script = 'mount -t tmpfs none "$0" && cp "$1" "$0/hidden" && exec "$0/hidden" stall'
        self.assertStalled(self.ready(*UNSHARE, "sh", "-c", script, self.dir, INSPECTED).pid)
        self.assertFalse((self.dir / "hidden").exists())

    def test_without_perf_events_a_running_thread_is_stopped_and_that_is_said(self) -> None:
        report = self.assertStalled(self.ready(INSPECTED, "stall").pid, through=WITHOUT_PERF)
        self.assertIn("ptrace", report["notices"][-1])

    def test_no_system_call_is_cut_short(self) -> None:
        for scene, through in [("long-calls", WITHOUT_PERF), ("sensitive", None)]:
            process = self.ready(INSPECTED, scene)
            if "ptrace" in self.inspect(process.pid, time="500ms", through=through)["notices"][-1] and not through:
                missing("perf events")
            self.assertIsNone(process.poll())
            self.end(process)

    def test_killing_inspect_at_any_moment_leaves_the_process_running(self) -> None:
        process, chance = self.ready(INSPECTED, "stall"), random.Random(1)
        for number in range(16):
            inspector = self.start(*(WITHOUT_PERF if number % 2 else []), UVTRACE, "inspect", process.pid)
            time.sleep(chance.uniform(0, 0.08))
            self.end(inspector)
            status = Path(f"/proc/{process.pid}/status").read_text()
            self.assertRegex(status, r"(?s)State:\tR.*TracerPid:\t0\n")

    def test_a_stopped_process_stays_stopped_and_is_no_stall(self) -> None:
        process = self.ready(INSPECTED, "stall")
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        report = self.inspect(process.pid, time="100ms")
        self.assertEqual((report["loops"][0]["thread_state"], codes(report)), ("stopped", []))
        self.assertIn("compute", functions(report["loops"][0]["stack"]))
        self.assertIn(") T ", Path(f"/proc/{process.pid}/stat").read_text())

    def test_what_is_saved_is_read_by_report_show_and_export(self) -> None:
        process = self.ready(INSPECTED, "blocked")
        live = self.inspect(process.pid, "-o", self.recording, time="100ms")
        self.assertEqual((self.report(), codes(live)), (live, ["stall"]))
        self.assertIn("on_blocking_timer", self.show())
        self.uvtrace("export", "-o", self.dir / "page.html", self.recording)
        self.assertIn("has not turned for", (self.dir / "page.html").read_text())
        self.uvtrace("export", "-o", self.dir / "timeline.json", self.recording)
        (notes := self.dir / "notes").write_text("mine")
        self.assertRefused(["inspect", "-o", notes, process.pid], "is not a recording")
        self.assertEqual(notes.read_text(), "mine")

    def test_watch_redraws_until_ctrl_c(self) -> None:
        process = self.ready(INSPECTED, "many", 1)
        master, slave = pty.openpty()
        watcher = self.start(UVTRACE, "inspect", "--watch", "--for", "100ms", process.pid, stdout=slave)
        os.close(slave)
        with open(master, "rb", buffering=0) as screen:
            drawn = b""
            while drawn.count(b"\033[J") < 2:
                drawn += screen.read(1 << 16)
            watcher.send_signal(signal.SIGINT)
            self.assertEqual(watcher.wait(), 0)
        self.assertIn(b"on_never", drawn.split(b"\033[H")[2])

    def test_each_refusal_is_one_line(self) -> None:
        ended = self.start("true")
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        self.assertRefused(["inspect", ended.pid], "has ended")
        self.assertRefused(["inspect", 2 ** 31 - 1], "there is no process")
        self.assertRefused(["inspect", "node"], "takes a process id")
        self.assertRefused(["inspect", "-o", self.recording, self.ready("sh", "-c", "echo ready; sleep 600").pid], "has no libuv loop")
        self.assertFalse(self.recording.exists())
        self.assertRefused(["inspect", self.ready(INSPECTED, "traced").pid], "is being debugged or traced by process")
        unreadable = self.ready(INSPECTED, "many", 1, env={**os.environ, "UNREADABLE": "1"})
        powerless = ["setpriv", "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
        result = self.check(*powerless, UVTRACE, "inspect", unreadable.pid, status=2)
        self.assertRegex(result.stderr, r"\Auvtrace: may not read process [^\n]*(SYS_PTRACE|Yama)[^\n]*\n\Z")
