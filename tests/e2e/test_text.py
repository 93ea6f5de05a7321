"""The text trace: output in its place, folding, and safety on a terminal."""

import json
import os
import re

from harness import NO_STALLS, Case, need, of, pkg_config, program, texts

PRINTED = ["printf 1", "puts", "fwrite", "unlocked", "write", "writev", "perror: No such file or directory",
           "\x1b]0;title\x07 \ufffd café </script><!--", "no newline"]


class Text(Case):
    def folded(self, pattern, limit=NO_STALLS):
        return self.uvtrace("run", *limit, program("behaviours"), "repeats", pattern).stdout

    def test_output_is_under_its_callback_however_it_was_written(self):
        live = self.uvtrace("run", "--json", program("behaviours"), "output").stdout
        live = [json.loads(line) for line in live.split("\n") if line]
        for events in (live, self.trace(program("behaviours"), "output")):
            self.assertEqual(texts(events, phase="timers"), PRINTED)
            self.assertEqual(texts(events, stream="stderr"), [PRINTED[6]])
        self.assertEqual(texts(live, unplaced=True), ["raw"])

    def test_record_leaves_the_streams_alone(self):
        plain, traced = self.check(program("behaviours"), "output"), self.record(program("behaviours"), "output")
        self.assertEqual((traced.stdout, traced.stderr), (plain.stdout, plain.stderr))

    def test_output_that_goes_elsewhere_is_not_taken(self):
        result = self.uvtrace("run", "--", "sh", "-c", 'echo kept > "$0"; echo piped | tr a-z A-Z', self.dir / "file")
        self.assertEqual((self.dir / "file").read_text(), "kept\n")
        self.assertEqual(re.findall("> (.*)$", result.stdout.replace('> "$0"', ""), re.M), ["PIPED"])

    def test_cpp_streams_names_and_exceptions(self):
        binary = self.compile("streams.cc", "-O2", *pkg_config("--libs", "libuv"), compiler=need("c++"))
        for arguments in ([], ["unsynchronised"]):
            events = self.trace(binary, *arguments)
            self.assertEqual(texts(events)[:2], ["cout 1", "cerr"])
            self.assertEqual([(e["text"], e.get("phase")) for e in of(events, "output")[2:]], [("caught thrown", None)])
            callback, = of(events, "callback")
            self.assertEqual((callback["function"], callback["duration_ns"]), ("app::Printer::print", None))
            self.assertNotIn("phase", of(events, "call", function="uv_close")[0])

    def test_the_time_after_an_exception_is_not_its_callbacks(self) -> None:
        binary = self.compile("streams.cc", "-DSLEEPS", *pkg_config("--libs", "libuv"), compiler=need("c++"))
        self.record("--stall", "200ms", binary)
        self.assertEqual(self.report()["findings"], [])

    def on_terminal(self, **variables):
        return self.screen("stdout", "run", program("behaviours"), "output",
                           env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables})

    def test_colour_is_for_terminals_and_control_bytes_are_escaped(self):
        piped = self.uvtrace("run", program("behaviours"), "output").stdout
        self.assertIn(r"> \x1b]0;title\x07 \xff café", piped)
        self.assertNotIn("\x1b", piped)
        self.assertIn(b"\x1b[36m", self.on_terminal())
        self.assertNotIn(b"\x1b", self.on_terminal(NO_COLOR="1"))

    def test_cycles_and_repeated_runs_fold(self):
        self.assertRegex(self.folded("cycle"), r"iterations \d to 99\d: the same 3, over and over")
        self.assertRegex(self.folded("nowait"), "iterations [23] to 999: the same, a uv_run each")

    def test_an_iteration_that_differs_does_not_hide(self):
        self.assertRegex(self.folded("odd-one"), r"(?s)to 499: the same.*\n  iteration 500\n.*> the odd one.* to 999: the same")

    def test_a_slow_iteration_does_not_hide(self):
        text = self.folded("slow-one", limit=[])
        self.assertRegex(text, r"iteration 500 took \d+ ms, in on_patterned_idle|\n  iteration 500\n")
        self.assertIn("\n  iteration 700\n", text)

    def test_no_fold_prints_every_iteration(self):
        self.record(program("behaviours"), "repeats", "plain")
        self.assertEqual(len(re.findall(r"^  iteration ", self.show("--no-fold"), re.M)), 1000)
