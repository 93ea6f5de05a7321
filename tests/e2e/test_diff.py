"""uvtrace diff."""

from harness import NO_STALLS, Case, libuv, program


class Diff(Case):
    def diff(self, first, second, status=1):
        self.record(*NO_STALLS, *first, to=self.dir / "a")
        self.record(*NO_STALLS, *second, to=self.dir / "b")
        lines = self.uvtrace("diff", self.dir / "a", self.dir / "b", status=status).stdout.splitlines()[2:]
        return [" ".join(line.split()) for line in lines if line[:1] in ("+", "-")]

    def test_two_runs_of_one_program_are_the_same(self):
        for target in (["phases"], ["fs"], ["spawn"], ["pending"], [program("behaviours"), "repeats", "cycle"]):
            with self.subTest(target):
                self.assertEqual(self.diff(target, target, status=0), [])

    def test_a_fix_shows_as_the_lines_that_it_changes(self):
        changes = "\n".join(self.diff(["closing"], ["closing-fixed"]))
        self.assertRegex(changes, r"- uv_loop_close default loop: EBUSY.*\n\+ uv_run")
        self.assertIn("+ iteration 1 closing on_close (timer#1)", changes)
        self.assertNotIn("uv_timer_init", changes)

    def test_two_versions_part_ways_at_the_timers(self):
        changes = self.diff(["--libuv", libuv("1.44.2"), "timer-order"], ["--libuv", libuv("1.52.1"), "timer-order"])
        self.assertEqual([change.split()[0] for change in changes], ["-", "-", "+", "+"])
        self.assertTrue(all(" timers " in change for change in changes))

    def test_folds_of_different_lengths_line_up(self):
        changes = self.diff([program("hardships"), "spin", 200_000], [program("hardships"), "spin", 300_000])
        self.assertEqual(changes, ["- iterations 2 to 199,999: the same", "+ iterations 2 to 299,999: the same",
                                   "- > spun 200000", "+ > spun 300000"])
