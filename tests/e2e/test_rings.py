"""The rings take little address space, need no system call, and are never shared."""

import collections
import os
import resource

from harness import NO_STALLS, UVTRACE, Case, missing, of, pkg_config, program

CONFINED = program("confined")
LINES = 3000
MEGABYTE_KB = 1024


class Rings(Case):
    def calls(self, name: str) -> list[dict]:
        return of(self.events(), "call", function=name)

    def test_neither_threads_nor_forks_pile_mappings_up(self) -> None:
        for scene, count in [("threads", 0), ("threads", 1000), ("forks", 60)]:
            with self.subTest(scene=scene, count=count):
                bare = int(self.check(CONFINED, scene, count).stdout)
                traced = int(self.record(*NO_STALLS, CONFINED, scene, count).stdout)
                self.assertLess(traced - bare, 8 * MEGABYTE_KB)
                self.assertEqual(len(of(self.events(), "callback", function="on_tick")), count + 1)

    def test_threads_get_rings_while_hundreds_of_others_are_stalled(self) -> None:
        self.record(self.compile("../bench/crowds.c", *pkg_config("--libs", "libuv")), "live-threads", 600)
        self.assertEqual(len(of(self.events(), "callback", function="join_barrier")), 600)
        self.assertEqual(self.report()["lost"], 0)

    def test_a_small_program_can_lock_its_memory_within_the_usual_limit(self) -> None:
        limit = 8 * MEGABYTE_KB * 1024
        if resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] in range(limit):
            missing("a limit on locked memory of 8 MB")
        unprivileged = ["setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock"] if os.geteuid() == 0 else []
        for allowed in (limit, limit * 7 // 8):  # the second has no room for a ring
            self.check(*unprivileged, "prlimit", f"--memlock={allowed}", UVTRACE, "record", "-o", self.recording,
                       CONFINED, "mlockall")
            self.assertEqual((len(of(self.events(), "callback", function="on_tick")), self.report()["lost"]), (2, 0))

    def test_a_program_started_under_a_lower_address_limit_is_traced(self) -> None:
        events = self.trace("sh", "-c", 'ulimit -v 400000; "$0" threads 3', CONFINED)
        self.assertEqual(len(of(events, "callback", function="on_tick")), 4)

    def test_threads_that_can_map_nothing_are_traced_or_counted(self) -> None:
        for count, traced in [(4, 4), (20, 16)]:
            with self.subTest(count):
                self.assertEqual(self.record(CONFINED, "no-address-space", count).stdout, "done\n")
                self.assertEqual(len(self.calls("uv_timer_stop")), traced)
                # Each call is three records: its module, itself and its return.
                self.assertEqual(self.report()["lost"], 3 * (count - traced))
                self.assertEqual("could not get shared memory" in self.show(), traced < count)

    def test_new_threads_children_and_full_rings_pass_a_seccomp_filter(self) -> None:
        self.record(CONFINED, "filtered")
        by_process = collections.Counter(call["pid"] for call in self.calls("uv_timer_stop"))
        self.assertEqual(list(by_process.values()), [LINES, LINES])

    def test_strict_seccomp_forbids_the_clock_and_the_call_is_still_traced(self) -> None:
        self.record(CONFINED, "strict")
        self.assertEqual(len(self.calls("uv_timer_stop")), 1)

    def test_a_program_that_changes_its_user_still_gets_full_rings(self) -> None:
        if os.geteuid() != 0:
            missing("root")
        self.assertGreater(int(self.record(CONFINED, "other-user").stdout), MEGABYTE_KB)
        self.assertEqual(len(self.calls("uv_timer_stop")), LINES)

    def test_no_kind_of_child_shares_its_parents_ring(self) -> None:
        for how in ["clone", "clone-vm", "clone-vm-vfork", "vfork", "_Fork", "syscall", "unseen"]:
            with self.subTest(how):
                events = self.trace(CONFINED, "child", how)
                tick, = of(events, "callback", function="on_tick")
                lines = collections.Counter((e["text"], e["pid"] == tick["pid"]) for e in of(events, "output"))
                self.assertEqual(lines, {("parent", True): LINES, ("child", False): LINES})
                self.assertEqual(of(events, "lost"), [])
