"""Programs that are slow, or getting worse: the findings, and the figures behind them."""

import functools
import json
import re

from harness import NO_STALLS, Case, marked_line, of, program
from twins import Twin, with_twins

SLOWNESS = program("slowness")
LIMIT = ("--stall", "400ms")  # far above the callbacks here, even on a loaded machine
twin = functools.partial(Twin, "slowness.c", options=LIMIT)
TWINS = [
    twin("long-iteration", r"did not poll for \d\.\d s, while it ran 90 short callbacks: .* in 90 of on_page_due.*in render"),
    twin("stall", r"wait_on_other_loop \(timer#1\) held the loop for \d+ ms; .* another loop, loop#2", scene="other-loop"),
    twin("accept-queue", r"at each of \d\d polls in a row", libuv="1.48.0"),
    twin("handles-pile-up", "30 tcp handles from this line .* end of file", options=tuple(NO_STALLS)),
    twin("missing-fs-cleanup", "uv_fs_scandir", scene="listing", count=None),
]
NOTE_CODES = ["slow-peer", "timer-drift"]  # never warnings, so their tests are written out


@with_twins(TWINS)
class Slowness(Case):
    def test_a_drifting_timer_is_a_note_with_the_total_that_the_program_measures(self) -> None:
        late = int(self.record("--stall", "300ms", SLOWNESS, "timer-drift").stdout)
        note, = [finding for finding in self.report()["findings"] if finding["code"] == "timer-drift"]
        self.assertEqual((note["severity"], note["line"]), ("note", marked_line("slowness.c", "timer-drift")))
        # The program does not count how late its first tick was.
        self.assertIn(int(re.search(r"by ([\d,]+) ms", note["message"])[1].replace(",", "")) - late, range(200))
        self.record(*LIMIT, SLOWNESS, "timer-drift", "fixed")
        self.assertEqual(self.report()["findings"], [])

    def test_each_write_has_its_time_to_completion_and_its_peer(self) -> None:
        peer = f"127.0.0.1:{int(self.record(*NO_STALLS, SLOWNESS, 'slow-peer').stdout)}"
        events = self.events()
        call, = of(events, "call", function="uv_write")
        callback, = of(events, "callback", function="on_sent")
        self.assertEqual((callback["completion_ns"], callback["peer"]), (callback["start_ns"] - call["start_ns"], peer))
        self.assertRegex(self.show(), rf"uv_accept +tcp#2 from {peer}")
        notes = json.loads(self.uvtrace("report", "--json", "--stall", "60ms", self.recording).stdout)["findings"]
        note, = [note for note in notes if note["code"] == "slow-peer"]
        self.assertRegex(note["message"], rf"33,554,432 bytes on tcp#2 waited .* for its peer at {peer}")
        row, = self.report()["writes"]
        self.assertEqual((row["worst_ns"], row["worst_peer"]), (callback["completion_ns"], peer))
        self.record(*LIMIT, SLOWNESS, "slow-peer", "fixed")
        self.assertEqual(self.report()["findings"], [])

    def test_report_counts_open_handles_by_the_line_that_made_them(self) -> None:
        self.record(*NO_STALLS, SLOWNESS, "long-iteration", "fixed")
        row, = self.report()["open_handles"]
        self.assertEqual((row["type"], row["count"], row["active"]), ("timer", 90, 0))

    def test_a_lookup_behind_other_work_is_not_put_down_to_the_limit_on_lookups(self) -> None:
        self.record(*NO_STALLS, SLOWNESS, "lookup-behind-work", env={"UV_THREADPOOL_SIZE": "4"})
        self.assertIn("every pool worker was busy", self.report()["findings"][0]["message"])

    def test_lookups_behind_lookups_are(self) -> None:
        self.record(*NO_STALLS, SLOWNESS, "lookups", env={"UV_THREADPOOL_SIZE": "4"})
        self.assertIn("only half the pool", self.report()["findings"][0]["message"])
