"""The trace's output is what reached the two streams, and the wrapped libc functions stay libc's."""

import json
import os
import pty
import re
import select
import subprocess
import sys
from typing import Any

from harness import NO_STALLS, TIMEOUT, UVTRACE, Case, call, need, of, pkg_config, program, texts

OUTPUT = program("output")
SEEDS = int(os.environ.get("UVTRACE_OUTPUT_SEEDS", "16"))


def stream_text(events: list[dict[str, Any]], stream: str) -> str:
    return "".join(e["text"] + e.get("ending", "\n") for e in of(events, "output", stream=stream))


class Output(Case):
    def run_events(self, *words: object, **options: Any) -> list[dict[str, Any]]:
        lines = self.uvtrace("run", "--json", *NO_STALLS, *words, **options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def test_random_programs_are_traced_with_exactly_what_reached_their_streams(self) -> None:
        for seed in range(SEEDS):
            for command, env in [("run", {"RAW_WRITES": "1"}), ("record", {})]:
                with self.subTest(command, seed=seed):
                    bare = call(OUTPUT, "shuffle", seed, env=env)
                    self.assertIn(bare.returncode, (0, -9))
                    traced = self.uvtrace(command, "-o", self.recording, OUTPUT, "shuffle", seed, env=env,
                                          status=137 if bare.returncode else 0)
                    if command == "record":
                        self.assertEqual((traced.stdout, traced.stderr), (bare.stdout, bare.stderr))
                    events = self.events()
                    for stream, expected in [("stdout", bare.stdout), ("stderr", bare.stderr)]:
                        found = stream_text(events, stream)
                        # A callback keeps its buffered text even if another write overtook that.
                        self.assertEqual(*[sorted(text) if seed % 2 else text for text in (found, expected)])

    def test_a_line_that_waited_in_the_buffer_is_in_the_callback_that_printed_it(self) -> None:
        for events in (self.run_events(OUTPUT, "count"), self.trace(OUTPUT, "count")):
            self.assertEqual([(e["text"], e.get("iteration"), e.get("phase")) for e in of(events, "output")],
                             [(f"iteration {n}", n, "idle") for n in range(1, 2001)])

    def test_threads_that_write_at_once_each_keep_their_lines(self) -> None:
        by_thread: dict[int, list[str]] = {}
        for event in of(self.run_events(OUTPUT, "race"), "output"):
            by_thread.setdefault(event["tid"], []).append(event["text"])
        self.assertEqual(sorted(by_thread.values()), [[f"{name} {n}" for n in range(2000)] for name in "abc"])

    def test_dprintf_is_recorded_at_any_length_plain_or_fortified(self) -> None:
        fortified = self.compile("output.c", "-O1", "-D_FORTIFY_SOURCE=2", *pkg_config("--cflags", "--libs", "libuv"))
        for binary in (OUTPUT, fortified):
            bare, traced = self.check(binary, "widths"), self.record(binary, "widths")
            self.assertEqual(bare.stderr.split(), ["2", "2047", "2048", "2049", "100001"])
            self.assertEqual(traced.stdout, bare.stdout)
            self.assertEqual([stream_text(self.events(), name) for name in ("stdout", "stderr")], [bare.stdout, bare.stderr])

    def test_a_write_larger_than_the_pipe_is_placed(self) -> None:
        events = self.run_events("--", sys.executable, "-c", "import os; os.write(1, b'0123456789\\r\\n' * 30000)")
        self.assertEqual((stream_text(events, "stdout"), texts(events, unplaced=True)), ("0123456789\r\n" * 30000, []))

    def test_a_stream_that_is_dev_null_is_told_from_another_dev_null(self) -> None:
        self.check("sh", "-c", '"$@" > /dev/null', "-", UVTRACE, "record", "-o", self.recording, "--", "sh", "-c",
                   "echo kept; /bin/echo secret > /dev/null; echo named > /dev/stderr")
        self.assertEqual(texts(self.events()), ["kept", "named"])

    def test_bytes_that_do_not_exist_can_be_written_to_dev_null(self) -> None:
        self.check("sh", "-c", '"$@" > /dev/null', "-", UVTRACE, "record", "-o", self.recording, OUTPUT, "missing-bytes")
        self.assertEqual(texts(self.events()), ["kept"])

    def test_streams_that_libc_replaces_or_closes_by_itself_are_no_longer_recorded(self) -> None:
        for way in ("daemon", "forkpty", "login_tty", "close_range", "close-on-exec"):
            with self.subTest(way):
                written = self.record(OUTPUT, "leave", way).stdout
                self.assertEqual(written, "before\nmoved\nafter\n" if way == "close-on-exec" else "before\nafter\n")
                self.assertEqual(stream_text(self.events(), "stdout"), written)

    def on_terminal(self, *words: object) -> tuple["subprocess.Popen[str]", Any]:
        master, slave = pty.openpty()
        process = self.start(UVTRACE, *words, stdin=slave, stdout=slave, stderr=slave, env={**os.environ, "NO_COLOR": "1"})
        os.close(slave)
        return process, self.enterContext(open(master, "r+b", buffering=0))

    def read_until(self, screen: Any, text: bytes) -> bytes:
        seen = b""
        while text not in seen:
            self.assertTrue(select.select([screen], [], [], 30)[0], seen)
            seen += screen.read(4096)
        return seen

    def test_a_prompt_is_shown_before_it_is_answered(self) -> None:
        process, screen = self.on_terminal("run", OUTPUT, "prompt", "flushed")
        self.read_until(screen, b"> Name: ")
        screen.write(b"Ada\n")
        self.read_until(screen, b"> hello Ada")
        self.assertEqual(process.wait(TIMEOUT), 0)

    def test_a_prompt_that_is_answered_at_once_comes_before_the_next_call(self) -> None:
        events = self.run_events(OUTPUT, "prompt", "flushed", input="Ada\n")
        self.assertEqual([e.get("text", e.get("function")) for e in events if e["event"] in ("output", "call")],
                         ["Name: ", "uv_default_loop", "hello Ada"])

    def test_on_a_terminal_stdout_is_line_buffered_as_it_is_without_uvtrace(self) -> None:
        _, screen = self.on_terminal("run", "--", need("sed"), "s/^/got /")
        screen.write(b"one\n")
        self.read_until(screen, b"> got one")

    def test_a_program_that_needs_a_terminal_is_told_to_use_record(self) -> None:
        for script in ("test -t 1", "stty raw; read line"):
            with self.subTest(script):
                self.read_until(self.on_terminal("run", "--", "sh", "-c", script)[1], b"uvtrace record")

    def test_node_on_a_terminal_is_recorded_on_both_streams(self) -> None:
        process, _ = self.on_terminal("record", "-o", self.recording, "--", need("node"), "-e",
                                      "console.log('out'); console.error('error'); fs.writeSync(1, 'direct\\n')")
        self.assertEqual(process.wait(TIMEOUT), 0)
        self.assertEqual([(e["stream"], e["text"]) for e in of(self.events(), "output")],
                         [("stdout", "out"), ("stderr", "error"), ("stdout", "direct")])

    def test_cancellation_bad_pointers_and_a_seccomp_filter_work_as_in_libc(self) -> None:
        for scene, pattern in [("cancel", r"(\w+: 1\n){7}"), ("fault", "1111\n"), ("sandbox", "a\nb\nc\n")]:
            with self.subTest(scene):
                bare = self.check(OUTPUT, scene).stdout
                self.assertTrue(re.fullmatch(pattern, bare), bare)
                self.assertEqual(self.record(OUTPUT, scene).stdout, bare)
                self.assertEqual(stream_text(self.events(), "stdout"), bare)
                self.assertEqual(stream_text(self.run_events(OUTPUT, scene), "stdout"), bare)

    def test_a_first_call_from_a_signal_handler_needs_little_stack(self) -> None:
        """Of a 4 KB signal stack, the kernel's frame can take all but about 700 bytes."""
        env = {"LD_BIND_NOW": "1"}  # or the program's own lazy binding is what is measured
        bare = int(self.check(OUTPUT, "small-stack", env=env).stdout.split()[-1])
        for events in (self.run_events(OUTPUT, "small-stack", env=env), self.trace(OUTPUT, "small-stack", env=env)):
            self.assertLess(int(texts(events)[-1]) - bare, 640)
