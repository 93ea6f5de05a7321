"""libuv's rules: each on a broken program and its twin, on legal look-alikes, and on planted mistakes."""

import functools
import os
import re
import signal

from harness import NO_STALLS, PROGRAMS, UVTRACE, Case, call, libuv, marked_line, missing, need, of, pkg_config, program, warnings
from twins import Twin, with_twins

SEEDS = int(os.environ.get("UVTRACE_PLANTED_SEEDS", "38"))  # two of each mistake; the proof takes 1,000
CHECKED = ("--check", *NO_STALLS)
# What becomes of a broken program depends on libuv's version, and on whether it has assertions.
ENDINGS = ("crash", "keeps-alive", "hang", "loop-not-run", "ended-in-flight")
calls = functools.partial(Twin, "broken_calls.c", status=None, also=ENDINGS)
always = functools.partial(Twin, "broken_memory.c", status=None, also=ENDINGS)
checked = functools.partial(always, options=CHECKED)
TWINS = [
    calls("used-before-init", "uv_timer_stop was given memory where no handle"),
    calls("used-before-init", "poll#1, whose initialisation had failed", "failed-init"),
    calls("used-before-init", "uv_timer_stop", "wild-handle", options=CHECKED),
    calls("handle-moved", "copy of a timer handle, probably timer#1"),
    calls("wrong-handle-type", "uv_listen was called on udp#1"),
    calls("closed-twice", "timer#1, which was already closing"),
    calls("used-while-closing", "uv_async_send was called on async#1"),
    calls("refused-while-closing", "uv_write was called on pipe#1"),
    calls("used-after-close", "uv_timer_start was called on timer#1, which had been closed"),
    calls("initialised-twice", "timer#1, which was not active, but had never been closed"),
    calls("stopped-in-alloc", "uv_close was called on pipe#1"),
    calls("request-in-flight", "write#1, which had not had its callback"),
    calls("cleanup-in-flight", "fs#1 before its callback"),
    calls("loop-before-init", "uv_run was given memory where no loop"),
    calls("loop-after-close", "uv_stop was given loop#1, which had been closed"),
    calls("loop-initialised-twice", "default loop, which was still in use by timer#1"),
    calls("loop-closed-in-use", "while uv_run was still running it"),
    calls("bad-argument", "uv_close was given a NULL", "null-handle"),
    calls("bad-argument", "uv_write was given a NULL .* request", "null-request"),
    calls("bad-argument", "uv_try_write was given no buffers", "no-buffers"),
    calls("missing-callback", "uv_signal_start"),
    calls("accept-across-loops", "tcp#1 with tcp#2"),
    calls("no-accept", "put_off returned without calling uv_accept"),
    checked("freed-in-use", r"timer#\d was freed"),
    checked("freed-in-use", "timer#1 was moved by realloc", "reallocated"),
    checked("freed-in-use", "timer#1 was unmapped", "unmapped"),
    checked("freed-in-use", "work#1 was freed", "freed-request"),
    checked("freed-in-use", "loop#1 was freed", "freed-loop"),
    always("local-in-use", "write#1 was a local of send_word"),
    always("local-in-use", "timer#1 was a local of set_up", "local-under-deeper-frame"),
    always("local-in-use", "timer#1 was a local of set_up_on_thread", "local-of-thread"),
    checked("overwritten-in-use", "pipe#1 was overwritten"),
    always("overwritten-in-use", "timer#1, whose memory had been overwritten.*record --check", "wiped-before-call"),
    checked("memory-too-small", r"room for \d+ bytes, for a struct of 120"),
    checked("buffer-gone", "A buffer of write#1 was freed"),
    checked("buffer-gone-early", "A buffer of write#1 was freed before"),
    checked("buffer-changed", "write#1 were changed"),
    always("local-read-buffer", "give_local gave pipe#1"),
    always("descriptor-closed", "was closed while poll#1 was watching"),
    always("descriptor-closed", "was replaced while poll#1", "descriptor-replaced"),
    always("descriptor-closed", "was closed while poll#1", "closed-through-stdio"),
    always("descriptor-closed", "and then poll#1 was started", "closed-then-polled"),
    always("descriptor-closed", "while pipe#1 owned it", "closed-under-stream"),
    always("descriptor-closed", "while fs#1 had yet to finish", "closed-under-request"),
    always("descriptor-closed", "one of libuv's own", "closed-under-loop", count=None),
    always("descriptor-shared", "poll#2 .* which poll#1 was already watching"),
    always("descriptor-shared", "pipe#2 .* which pipe#1 already owned", "owned-twice"),
    always("descriptor-closed-twice", "closed with pipe#1"),
    always("standard-descriptor-taken", "default loop got its number"),
    always("file-as-stream", "pipe#1 with a file"),
]


@with_twins(TWINS)
class Rules(Case):
    def test_what_is_legal_gets_no_warning(self) -> None:
        scenes = re.findall(r'\{"([a-z-]+)", \w+\}', (PROGRAMS / "legal.c").read_text())
        self.assertGreater(len(scenes), 5)
        for scene in scenes:
            with self.subTest(scene):
                self.record(*CHECKED, program("legal"), scene)
                self.assertEqual(warnings(self.report()), [])

    def test_calls_are_seen_after_a_thread_has_left_polls_wait_for_good(self) -> None:
        events = self.trace(program("legal"), "cancelled-in-poll")
        self.assertEqual([(e["function"], e.get("phase")) for e in of(events, "call")[-4:]],
                         [("uv_walk", None), ("uv_close", None), ("uv_run", None), ("uv_loop_close", None)])

    def test_the_time_that_exit_takes_is_no_stall(self) -> None:
        self.record("--stall", "100ms", program("legal"), "slow-exit")
        self.assertEqual(warnings(self.report()), [])

    def test_a_double_close_that_libuv_repeats_for_ever_invents_no_handle_and_does_not_flood(self) -> None:
        events = self.trace("--libuv", libuv("1.51.0"), program("broken_calls"), "closed-twice", "and-run",
                            status=128 + signal.SIGALRM)
        self.assertEqual({event["object"] for event in of(events, "call", function="uv_close")}, {"timer#1"})
        self.assertEqual(set(re.findall(r"(?:timer|handle)#\d+", self.show())), {"timer#1"})
        self.assertLess(len(self.show().splitlines()), 40)
        self.assertEqual(self.report()["findings"][0]["code"], "closed-twice")

    def test_a_call_on_garbage_is_recorded_and_invents_nothing(self) -> None:
        for scene in "used-before-init", "null-handle", "wild-handle":
            with self.subTest(scene):
                call(UVTRACE, "record", "--check", "-o", self.recording, program("broken_calls"), scene)
                made, = of(self.events(), "call", line=marked_line("broken_calls.c", scene))
                self.assertIsNone(made["object"])

    def test_run_checks_memory_and_record_only_when_asked(self) -> None:
        self.assertRegex(self.uvtrace("run", program("broken_memory"), "freed-request").stdout, r"(?s)freed-in-use: .*findings")
        self.assertIn('"code":"freed-in-use"', self.uvtrace("run", "--json", program("broken_memory"), "freed-request").stdout)
        self.record(program("broken_memory"), "freed-request")
        self.assertNotIn("freed-in-use", [finding["code"] for finding in self.report()["findings"]])

    def test_delete_and_a_growing_vector_are_named_at_the_users_line(self) -> None:
        for flags in ["-O2"], ["-O0", "-fsanitize=address"]:
            built = self.compile("deleted.cc", *flags, *pkg_config("--cflags", "--libs", "libuv"), compiler="g++")
            for scene in "delete", "vector":
                with self.subTest(flags=flags, scene=scene):
                    call(UVTRACE, "record", *CHECKED, "-o", self.recording, built, scene)
                    first = self.report()["findings"][0]
                    self.assertEqual((first["code"], first["line"]), ("freed-in-use", marked_line("deleted.cc", scene)))

    def first_optimised_finding(self, scene: str) -> tuple[str, str, str]:
        built = self.compile("deleted.cc", "-O2", *pkg_config("--cflags", "--libs", "libuv"), compiler="g++")
        call(UVTRACE, "record", *CHECKED, "-o", self.recording, built, scene)
        first = self.report()["findings"][0]
        return first["code"], first["severity"], first["function"]

    def test_a_callback_that_jumps_into_a_library_is_blamed_for_what_that_frees(self) -> None:
        self.assertEqual(self.first_optimised_finding("jump"), ("freed-in-use", "error", "drop_in_library"))

    def test_a_local_is_not_that_of_a_method_that_was_inlined(self) -> None:
        self.assertEqual(self.first_optimised_finding("member"), ("local-in-use", "error", "start_local"))

    def test_another_allocator_keeps_its_blocks_and_its_frees_are_seen(self) -> None:
        found = re.search(r"=> (.*libjemalloc.so.2)", call(need("/sbin/ldconfig"), "-p").stdout) or missing("libjemalloc2")
        with_jemalloc = ["--", "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"', found[1]]
        self.record(*CHECKED, *with_jemalloc, program("legal"), "many-handles")
        self.assertEqual(warnings(self.report()), [])
        for scene in "freed-in-use", "reallocated":
            self.record(*CHECKED, *with_jemalloc, program("broken_memory"), scene)
            self.assertEqual(self.report()["findings"][0]["line"], marked_line("broken_memory.c", scene))

    def test_an_allocator_in_the_executable_is_left_alone(self) -> None:
        built = self.compile("legal.c", PROGRAMS / "own_allocator.c", *pkg_config("--cflags", "--libs", "libuv"))
        self.record(*CHECKED, built, "many-handles")
        self.assertEqual(warnings(self.report()), [])

    def test_the_checks_hide_no_leak_from_leak_sanitizer(self) -> None:
        built = self.compile("legal.c", "-fsanitize=address", *pkg_config("--cflags", "--libs", "libuv"))
        # The probe's dead frames, and the registers, can have any pointer in them.
        environment = {"ASAN_OPTIONS": "detect_leaks=1:exitcode=23", "LSAN_OPTIONS": "use_stacks=0:use_registers=0"}
        self.assertIn("leak_handle", self.record(*CHECKED, built, "leak-handle", env=environment, status=23).stderr)

    def test_a_planted_mistake_is_the_first_finding_at_its_line(self) -> None:
        missed = []
        for seed in range(SEEDS):
            planted = call(UVTRACE, "record", *CHECKED, "-o", self.recording, program("planted"), seed, "broken").stdout
            named = [f"{finding['code']} {finding['line']}\n" for finding in warnings(self.report())[:1]]
            missed += [] if named == [planted] else [(seed, planted, named)]
        print(f"# {SEEDS - len(missed)} of {SEEDS} named", *missed)
        self.assertLessEqual(len(missed), SEEDS // 100, missed)

    def test_a_random_correct_program_gets_no_warning(self) -> None:
        for seed in range(SEEDS):
            self.record(*CHECKED, program("planted"), seed)
            # On a busy machine, a job can wait long for the pool.
            found = [finding for finding in warnings(self.report()) if finding["code"] != "pool-wait"]
            self.assertEqual(found, [], seed)
