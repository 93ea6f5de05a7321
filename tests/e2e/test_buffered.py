"""Text that waits in stdout's buffer keeps its callback, and holds nothing up."""

import json
import subprocess
from typing import Any

from harness import NO_STALLS, TIMEOUT, UVTRACE, Case, call, of, program, texts, wait_until

BUFFERED = program("buffered")


def places(events: list[dict[str, Any]]) -> list[tuple[str, str | None]]:
    return [(e["text"].strip(), e.get("phase")) for e in of(events, "output")]


class Buffered(Case):
    def hang(self, *words: object) -> "subprocess.Popen[str]":
        return self.start(UVTRACE, *words, *NO_STALLS, BUFFERED, "hang", stdin=subprocess.PIPE)

    def test_a_live_recording_has_what_came_after_the_text_and_later_the_text_in_its_place(self) -> None:
        process = self.hang("record", "-o", self.recording)
        wait_until(lambda: "uv_stop" in call(UVTRACE, "show", self.recording).stdout)
        so_far = self.events()
        self.assertEqual(texts(so_far), [])
        self.assertRegex(of(so_far, "notice")[0]["text"], "waiting in stdout's buffer")
        self.assertEqual(process.communicate("\n", TIMEOUT)[0], "early\n")
        events = self.events()
        self.assertEqual((places(events), of(events, "notice")), ([("early", "timers")], []))

    def test_a_piped_run_of_a_hung_program_goes_on_and_says_where_the_late_text_was_printed(self) -> None:
        process = self.hang("run", "--json", "-o", self.recording)
        assert process.stdout and process.stdin
        self.assertTrue(any("uv_stop" in line for line in process.stdout))
        process.stdin.close()
        [late] = of([json.loads(line) for line in process.stdout], "output")
        [placed] = of(self.events(), "output")
        self.assertEqual((late["text"], late["printed"]["function"]), ("early", "print_early"))
        for key in ("start_ns", "iteration", "phase"):
            self.assertEqual(late["printed"][key], placed[key])

    def test_the_text_view_of_a_hung_program_names_the_callback_of_late_text(self) -> None:
        process = self.hang("run")
        assert process.stdout and process.stdin
        self.assertTrue(any("waiting in stdout's buffer" in line for line in process.stdout))
        process.stdin.close()
        self.assertRegex(process.stdout.read(), r"> early  \(printed at .*s in print_early\)\n")

    def test_text_keeps_its_callback_across_any_number_of_records_in_a_file_or_a_pipe(self) -> None:
        self.record(*NO_STALLS, BUFFERED, "linger", 400000)
        shown = self.show()
        self.assertRegex(shown, r"print_early.*\n +> early\n(?s:.*)spin.*\n +> late\n")
        self.assertEqual(self.check("sh", "-c", 'cat "$1" | "$2" show /dev/stdin', "-", self.recording, UVTRACE).stdout, shown)

    def test_the_kept_end_of_a_run_has_only_the_text_that_was_printed_in_it(self) -> None:
        self.assertEqual(places(self.trace("--keep-last", "64K", *NO_STALLS, BUFFERED, "linger", 100000)), [("late", "idle")])

    def test_a_buffer_larger_than_a_record_is_put_back_whole(self) -> None:
        events = of(self.trace(BUFFERED, "large-buffer"), "output")
        self.assertEqual([(int(e["text"]), e["iteration"]) for e in events], [(n, n) for n in range(1, 201)])

    def test_every_process_keeps_its_places_when_the_reader_cannot_hold_all_that_is_ahead(self) -> None:
        first, *rest = of(self.trace(BUFFERED, "crowd"), "output")
        self.assertEqual(places([first]), [("early", "timers")])
        self.assertEqual([(int(e["text"]), e.get("iteration")) for e in rest], [(n, n) for n in range(1, 5001)])

    def test_text_that_is_never_written_is_counted_and_not_shown(self) -> None:
        for way, status, sizes, written in [("kill", 137, [6], []), ("exec", 0, [6], []),
                                            ("child", 0, [3], ["early"]), ("silent-child", 0, [], ["early"])]:
            with self.subTest(way):
                shown = self.uvtrace("run", "-o", self.recording, BUFFERED, "die", way, status=status).stdout
                notices = [f"{n} bytes that it had printed were still in stdout's buffer, and never written" for n in sizes]
                events = self.events()
                self.assertEqual(([e["text"] for e in of(events, "notice")], texts(events)), (notices, written))
                self.assertEqual(shown.count("never written"), len(sizes))

    def test_text_that_is_printed_without_a_call_is_not_given_to_the_next_callback(self) -> None:
        self.assertEqual(places(self.trace(BUFFERED, "unlocked")), [("a", None), ("b", "timers")])

    def test_text_that_is_purged_leaves_its_place_empty(self) -> None:
        self.assertEqual(places(self.trace(BUFFERED, "purge")), [("longer", "timers")])
