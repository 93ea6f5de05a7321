"""A recording that keeps only its end agrees with the end of the whole one."""

import random

from harness import NO_STALLS, Case, of, pkg_config, program

FORK, STALL, PEER = 14, 6, 46
# A run that is under way at the cut begins there.
IS_EXACT = {"call", "callback", "poll", "work", "output"}


def facts(event: dict, *left_out: str) -> dict:
    return {key: value for key, value in event.items() if key not in left_out}


class Window(Case):
    def cut(self, fraction: float, *place: int) -> int:
        self.window = self.dir / "window.uvt"
        return int(self.check(program("cut_window"), self.recording, fraction, self.window, *place).stdout)

    def check_cut(self, whole: list[dict], fraction: float, *place: int) -> int:
        """Returns how many callbacks were open at the cut."""
        time = self.cut(fraction, *place)
        kept = self.events("--all", path=self.window)

        def after(events: list[dict]) -> list[dict]:
            return [facts(e, "reason") if e.get("function") == "uv_run" else e
                    for e in events if e["start_ns"] > time and e["event"] in IS_EXACT]
        self.assertEqual(after(kept), after(whole), f"cut at {fraction}")
        under_way = [e for e in of(whole, "callback") if e["start_ns"] < time < e["start_ns"] + (e["duration_ns"] or 0)]
        restored = [facts(e, "start_ns", "delivery_ns") for e in of(kept, "callback") if e["start_ns"] <= time]
        for event in under_way:
            self.assertIn(facts(event, "start_ns", "delivery_ns"), restored, f"cut at {fraction}")
        self.uvtrace("diagram", self.window)
        self.assertNotIn("0.0.0", self.uvtrace("show", self.window).stdout)
        return len(under_way)

    def test_a_window_cut_anywhere_in_a_random_program_agrees_with_the_whole(self) -> None:
        dice, open_callbacks = random.Random(1), 0
        for seed in range(3):
            self.record(*NO_STALLS, program("random_loop"), seed, seed, 250, "/dev/null")
            whole = self.events("--all")
            open_callbacks += sum(self.check_cut(whole, dice.uniform(0.05, 0.95)) for _ in range(20))
        self.assertGreater(open_callbacks, 0)

    def test_a_connection_keeps_its_peer_wherever_the_cut_falls_in_its_accepting(self) -> None:
        self.record(*NO_STALLS, "tcp-echo")
        whole = self.events("--all")
        self.assertIn("peer", of(whole, "call", function="uv_accept")[0])
        for records_later in range(20):  # up to the return of uv_accept; most of them are names
            self.check_cut(whole, 0, PEER, records_later)

    def test_a_child_inherits_across_the_cut(self) -> None:
        self.record(*NO_STALLS, self.compile("fork_storm.c", *pkg_config("--libs", "libuv")), 20)
        whole = self.events("--all")
        for fraction in (0.2, 0.5, 0.7):
            self.check_cut(whole, fraction)
            self.check_cut(whole, fraction, FORK)

    def test_a_stall_that_began_before_the_cut_keeps_its_stack(self) -> None:
        self.record(program("mistakes"), "stall")
        self.cut(0, STALL)
        self.recording = self.window
        stall, = [finding for finding in self.report()["findings"] if finding["code"] == "stall"]
        self.assertIn("crunch", [frame["function"] for frame in stall["stack"]])

    def test_children_that_have_ended_take_no_room(self) -> None:
        storm = self.compile("fork_storm.c", *pkg_config("--libs", "libuv"))
        self.assertEqual(self.record("--keep-last", "64K", *NO_STALLS, storm, 1500).stderr, "")
        self.assertLessEqual(self.recording.stat().st_size, 64 << 10)
        self.assertNotIn("0.0.0", self.show())
        callbacks = of(self.events(), "callback")
        self.assertTrue(0 < len(callbacks) < 1500)
        self.assertEqual({(e["object"], e["loop"]) for e in callbacks}, {("timer#1", "default loop")})
