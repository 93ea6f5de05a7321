"""The commands' options, statuses and refusals."""

import json
import os
import re
import signal

from harness import PHASES, SOURCE, UVTRACE, Case, libuv, of, program, texts

COMMANDS = ["examples", "run", "record", "inspect", "show", "diagram", "report", "diff", "export"]


class Cli(Case):
    def test_every_command_has_help_with_an_example_and_is_in_the_completions_and_manuals(self):
        self.assertRegex(self.uvtrace("--version").stdout, r"\Auvtrace \d+\.\d+\.\d+\n\Z")
        references = ["tools/completion/uvtrace", "tools/completion/_uvtrace", "docs/man/uvtrace.1.scd",
                      "docs/commands.md"]
        for command in COMMANDS:
            text = self.uvtrace(command, "--help").stdout
            self.assertIn(f"example:\n  uvtrace ", text)
            self.assertIn(f"  {command} ", self.uvtrace("--help").stdout)
            for reference in references:
                for word in [command, *re.findall(r"^  (?:-o, )?(--[a-z-]+)", text, re.M)]:
                    self.assertIn(word, (SOURCE / reference).read_text(), reference)

    def test_bash_completes_commands_examples_and_options(self):
        script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _uvtrace; echo "${COMPREPLY[@]}"'
        for words, expected in [(["dia"], "diagram"), (["run", "regi"], "registry"), (["report", "--fa"], "--fail-on"),
                                (["show", "--phase", "clo"], "closing")]:
            result = self.check("bash", "-c", script, "bash", SOURCE / "tools/completion/uvtrace", UVTRACE, *words)
            self.assertEqual(result.stdout.strip(), expected)

    def test_bad_input_gets_one_line_and_a_status(self):
        (self.dir / "text").write_text("not a recording, though long enough to have a header" * 2)
        self.assertRefused(["run", "timerz"], "did you mean the example 'timers'", 127)
        self.assertRefused(["examples", "helo"], "did you mean 'hello'")
        self.assertRefused(["run", "--", "no-such-command"], "command not found", 127)
        self.assertRefused(["run", self.dir / "text"], "it is not executable", 126)
        self.assertRefused(["run", self.dir / "none.c"], "No such file")
        self.assertRefused(["run"], "name an example")
        self.assertRefused(["shoe"], "did you mean 'show'")
        self.assertRefused(["record", "hello"], "needs -o")
        self.assertRefused(["record", "-o", self.recording, "--keep-last", "lots", "hello"], "such as 500K")
        self.assertRefused(["run", "--libuv", self.dir, "hello"], "not a shared libuv")
        self.assertRefused(["show", "--phase", "tick", self.recording], "not a phase")
        self.assertRefused(["show", "--bogus"], "unknown option --bogus")
        self.assertRefused(["diagram", "--against", "latest"], "such as 1.46.0")
        for command in (["show"], ["report"], ["diagram"], ["diff", self.dir / "text"],
                        ["export", "-o", self.dir / "out.json"], ["export", "-o", self.dir / "out.html"]):
            self.assertRefused([*command, self.dir / "text"], "is not a uvtrace recording")
        self.assertEqual(os.listdir(self.dir), ["text"])

    def test_an_unwritable_output_is_refused_before_the_program_starts(self):
        for output in (self.dir / "no/such/file", self.dir, "/dev/full"):
            self.assertRefused(["record", "--force", "-o", output, "--", "touch", self.dir / "ran"], "cannot write")
        self.assertEqual(os.listdir(self.dir), [])

    def test_a_failed_start_keeps_an_existing_output(self):
        self.recording.write_text("precious")
        self.record("--force", "--", "no-such-command", status=127)
        self.assertEqual(self.recording.read_text(), "precious")
        self.record("--force", "hello")
        self.assertEqual(self.recording.stat().st_mode & 0o777, 0o600)

    def test_a_c_file_is_compiled_with_cflags_whatever_its_line_ends(self):
        source = self.dir / "my timers.c"
        text = self.uvtrace("examples", "timers").stdout.replace('"first\\n"', 'WORD "\\n"')
        source.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
        events = self.trace(source, env={"CFLAGS": "-O1 '-DWORD=\"a b\"'"})
        self.assertEqual(texts(events)[0], "a b")
        first = of(events, "callback", function="on_first")[0]
        self.assertEqual(first["file"], str(source))
        self.assertIn("static void on_first", text.splitlines()[first["line"] - 1])

    def test_a_tail_call_in_optimised_code_keeps_its_line(self):
        source = self.dir / "tail.c"
        source.write_text(self.uvtrace("examples", "timers").stdout)
        for call in of(self.trace(source, env={"CFLAGS": "-O2"}), "call", function="uv_close"):
            self.assertIn("uv_close", source.read_text().splitlines()[call["line"] - 1])

    def test_a_c_file_that_does_not_compile_shows_the_compilers_message(self):
        (self.dir / "bad.c").write_text("int main(void) { return undeclared_name; }\n")
        result = self.uvtrace("run", self.dir / "bad.c", status=2)
        self.assertRegex(result.stderr, r"(?s)undeclared_name.*\nuvtrace: .*bad.c does not compile\n\Z")

    def test_the_programs_arguments_input_and_status_pass_through(self):
        script = 'read -r line; echo "$line $1"; exit 7'
        words = ["--", "sh", "-c", script, "sh", "$(no) --json"]
        self.assertEqual(self.record(*words, input="in\n", status=7).stdout, "in $(no) --json\n")
        self.assertIn("> in $(no) --json", self.uvtrace("run", *words, input="in\n", status=7).stdout)
        self.record("--", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)

    def test_a_program_out_of_reach_is_told_so(self):
        self.assertIn("no libuv was found", self.uvtrace("run", "true").stdout)
        self.assertIn("no libuv was found", self.record("true").stderr)
        self.assertIn("no libuv was found", self.uvtrace("report", self.recording).stdout)
        (self.dir / "alone.c").write_text('#include <stdio.h>\nint main(void) { puts("alone"); }\n')
        trace = self.uvtrace("run", self.compile(self.dir / "alone.c", "-static")).stdout
        self.assertIn("statically linked", trace)
        self.assertIn("> alone", trace)

    def test_run_prints_live_and_ctrl_c_finishes_the_trace(self):
        process = self.start(UVTRACE, "run", program("mistakes"), "keeps-alive", "forever")
        while "waiting with no limit" not in (line := process.stdout.readline()):
            self.assertTrue(line)
        process.send_signal(signal.SIGINT)
        self.assertRegex(process.stdout.read(), r"(?s)killed by SIGINT.*keeps-alive.*async#1 is active")
        self.assertEqual(process.wait(), 130)

    def test_a_long_read_shows_progress_on_a_terminal_and_then_clears_it(self):
        self.record(program("hardships"), "spin", 3_000_000)
        for command in (["report"], ["diagram"], ["export", "--no-source", "-o", self.dir / "out.html"]):
            self.assertEqual(self.uvtrace(*command, self.recording).stderr, "")
            self.assertRegex(self.screen("stderr", *command, self.recording),
                             rb"(\r\x1b\[Kuvtrace: reading, \d+%){2,}\r\x1b\[K\Z")

    def test_run_json_is_shows_json(self):
        live = self.uvtrace("run", "--json", "-o", self.recording, "phases").stdout
        self.assertEqual([json.loads(line) for line in live.splitlines()], self.events())

    def test_json_has_the_documented_keys_in_time_order(self):
        events = self.trace("fs")
        keys = {"callback": "kind object function file line status duration_ns loop iteration phase",
                "call": "function object result file line", "poll": "timeout_ms reason events duration_ns phase",
                "work": "object op via queued_ns duration_ns", "output": "stream text"}
        for name, wanted in keys.items():
            self.assertTrue(of(events, name))
            for event in of(events, name):
                self.assertEqual({"pid", "tid", "start_ns", *wanted.split()} - set(event), set(), event)
        times = [event["start_ns"] for event in events]
        self.assertEqual(times, sorted(times))

    def test_filters_keep_what_is_asked_for(self):
        events = self.trace("blocking")
        pid = events[0]["pid"]
        self.assertEqual(self.events("--phase", "timers"), [e for e in events if e.get("phase") == "timers"])
        self.assertEqual(self.events("--iterations", "2-"), [e for e in events if e.get("iteration", 0) >= 2])
        self.assertEqual([e["function"] for e in self.events("--min-duration", "150ms")], ["on_job"])
        self.assertEqual(texts(self.events("--object", "timer#2")), ["urgent"])
        self.assertEqual(self.events("--process", pid), events)
        self.assertEqual(self.events("--process", pid + 1), [])
        text = self.show("--object", "timer#2")
        self.assertRegex(text, r"iteration \d\n +timers +on_urgent.*\n +> urgent")
        self.assertNotIn("timer#1", text)

    def test_diagram_draws_each_versions_order(self):
        def boxes(*options):
            return [b for b in re.findall(r"\[ (\w+) +\]", self.uvtrace("diagram", *options).stdout) if b in PHASES]
        self.assertEqual(boxes("--against", "1.44.2"), PHASES)
        self.assertEqual(boxes("--against", "1.46.0"), PHASES + ["timers"])
        self.assertIn("Between poll and check", self.uvtrace("diagram", "--against", "docs").stdout)

    def test_diagram_fails_a_recording_from_the_other_order(self):
        for own, other, words in [("1.44.2", "1.46.0", "timers ran before poll"),
                                  ("1.52.1", "1.44.2", "timers ran after check")]:
            self.record("--libuv", libuv(own), "timer-order")
            self.assertRegex(self.uvtrace("diagram", self.recording).stdout, r"(?s)check +\] +1 callback.*follows")
            verdict = self.uvtrace("diagram", "--against", other, self.recording, status=1).stdout
            self.assertRegex(verdict, f"iteration 1 of default loop .*{words}")

    def test_the_published_diagram_has_no_place_for_a_write_after_poll(self):
        self.record("tcp-echo")
        verdict = self.uvtrace("diagram", "--against", "docs", self.recording, status=1).stdout
        self.assertIn("pending ran after poll", verdict)
