"""Folding by shape: a server's trace is short, and nothing that matters hides in it."""

import collections
import re

from harness import NO_STALLS, Case, of, program


def number(text: str) -> int:
    return int(text.replace(",", ""))


def count_callbacks(trace: str) -> collections.Counter[str]:
    """What a reader of the folded trace would count: its own lines, its repeats and its tallies."""
    counts: collections.Counter[str] = collections.Counter()
    lines = [re.sub(r"^ +(timers|pending|poll|check|closing)?", "", line).strip() for line in trace.split("\n")]
    for index, line in enumerate(lines):
        if tally := re.match(r"([\d,]+) x +(\w+) \(", line):
            counts[tally[2]] += number(tally[1])
        repeat = re.match(r"([\d,]+) more like the (\d*)", line)
        for shown in lines[index - int(repeat[2] or 1):index] if repeat else [line]:
            if callback := re.match(r"(\w+) \(\w+#", shown):
                counts[callback[1]] += number(repeat[1]) if repeat else 1
    return counts


class Folding(Case):
    def folded(self, *scene: str) -> str:
        self.record(*NO_STALLS, program("servers"), *scene)
        return self.show()

    def test_twenty_thousand_rounds_fit_in_150_lines(self) -> None:
        trace = self.folded("rounds")
        self.assertLess(trace.count("\n"), 150)
        self.assertIn("255 more like the 2 lines above, from timer#2 to timer#256", trace)
        self.assertEqual(count_callbacks(trace)["on_round"], 20000)

    def test_an_echo_server_fits_a_few_screens_and_its_folds_add_up(self) -> None:
        trace = self.folded("echo")
        true = collections.Counter(event["function"] for event in of(self.events(), "callback"))
        self.assertLess(trace.count("\n"), 400)
        # A fold names its commonest callbacks and counts the rest. Which those are depends on libuv's version.
        unnamed = sum(map(number, re.findall(r"and ([\d,]+) other callback", trace)))
        shown = count_callbacks(trace)
        self.assertEqual(shown - true, {})
        self.assertAlmostEqual((true - shown).total(), unnamed, delta=0 if "the same" not in trace else 100)

    def test_a_round_with_anything_new_is_printed(self) -> None:
        for oddity, sign in {"error": "EINVAL", "callback": "rarely_called", "output": "> served", "omission": "check#12345"}.items():
            with self.subTest(oddity):
                trace = self.folded("rounds", oddity)
                self.assertRegex(trace, rf"to 12,344: more like those above(.|\n)*\n  iteration 12,345\n(    .*\n)*    .*{sign}")
                self.assertLess(trace.count("\n"), 200)

    def test_a_stall_is_printed(self) -> None:
        self.record("--stall", "500ms", program("servers"), "rounds", "stall")
        self.assertIn("\n  iteration 12,345\n", self.show())

    def test_a_fold_counts_the_errors_and_the_output_that_it_covers(self) -> None:
        for oddity, sign, total in [("errors", "EINVAL", 199), ("log", "> served", 19999)]:
            lines = [line for line in self.folded("rounds", oddity).split("\n") if sign in line]
            self.assertLess(len(lines), 10)
            self.assertEqual(sum(number(m[1]) if (m := re.match(r" +([\d,]+) x", line)) else 1 for line in lines), total)

    def test_one_long_iteration_folds_around_its_error(self) -> None:
        trace = self.folded("crowd")
        self.assertLess(trace.count("\n"), 150)
        self.assertRegex(trace, r"on_due \(timer#12345\).*\n.*EINVAL")
        self.assertEqual(count_callbacks(trace)["on_due"], 20000)

    def test_pool_jobs_fold(self) -> None:
        trace = self.folded("jobs")
        self.assertLess(trace.count("\n"), 1000)
        self.assertEqual(count_callbacks(trace)["do_job"], 20007)

    def test_no_fold_shows_every_line(self) -> None:
        self.record(program("servers"), "crowd")
        self.assertEqual(len(re.findall(r"on_due \(timer#", self.show("--no-fold"))), 20000)

    def test_poll_gives_its_limit_and_its_real_wait_apart(self) -> None:
        self.assertRegex(self.folded("echo"), r"poll +may wait for ever: no timer is set; \d+ events? +waited [\d.]+ .?s")
