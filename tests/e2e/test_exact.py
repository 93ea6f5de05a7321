"""Random programs, judged by an oracle that shares no logic with the probe.

The oracle finds uv_run's return address in each callback's own backtrace, and reads from libuv's
disassembly which function uv_run was calling there."""

import collections
import functools
import re
import sys

from harness import VERSIONS, Case, call, libuv, need, of, pkg_config, program

CALLEES = {
    "uv__run_timers": "timers",
    "uv__run_pending": "pending",
    "uv__io_cb": "pending",
    "uv__run_idle": "idle",
    "uv__run_prepare": "prepare",
    "uv__io_poll": "poll",
    "uv__run_check": "check",
    "uv__run_closing_handles": "closing",
    "uv__stream_destroy": "closing",
    "uv__udp_finish_close": "closing",
}
DEFAULT, ONCE, NOWAIT = range(3)
ENDINGS = {(kind, phase) for kind in ("write", "connect", "shutdown", "udp_send")
           for phase in ("pending", "poll", "closing")}
Wait = collections.namedtuple("Wait", "timeout idle closing in_flight stopped next_timer pending")


@functools.cache
def calls_in_uv_run(binary):
    """Maps each return address in uv_run to the function called, or to None for a pointer."""
    listing = call(need("objdump"), "--no-show-raw-insn", "--disassemble=uv_run", binary).stdout
    lines = re.findall(r"^ *([0-9a-f]+):\t(.*)$", listing, re.M)
    return {int(after[0], 16): (re.findall(r"\b(?:call|bl)\s+[0-9a-f]+ <(\w+)", text) or [None])[0]
            for (_, text), after in zip(lines, lines[1:]) if re.search(r"\b(call|bl|blr)\b", text)}


@functools.cache
def function_at(binary: str, address: int) -> str | None:
    symbols = re.findall(r"^([0-9a-f]+) ([0-9a-f]+) [tT] (\w+)", call("nm", "-S", binary).stdout, re.M)
    return next((name for start, size, name in symbols if 0 < address - int(start, 16) <= int(size, 16)), None)


def name_calls_through_registers(binary: str, backtraces: list[list[int]]) -> None:
    """With -fno-plt, arm64 makes every call through a register. The frame below then names the callee,
    in those backtraces where no tail call has replaced it."""
    calls = calls_in_uv_run(binary)
    for frames in backtraces:
        for inner, frame in zip(frames, frames[1:]):
            if frame in calls and not calls[frame] and function_at(binary, inner) in CALLEES:
                calls[frame] = function_at(binary, inner)


def true_phase(binary, kind, frames):
    calls = calls_in_uv_run(binary)
    callee = next(calls[frame] for frame in frames if frame in calls)
    # Inlined into uv_run, only the closing and pending passes call through pointers.
    return CALLEES[callee] if callee else "closing" if kind == "close" else "pending"


def reason_holds(poll, wait, mode):
    return {
        "io": wait.timeout == -1 and wait.next_timer == -1,
        "timer": 0 < wait.timeout == wait.next_timer,
        "timer-due": wait.timeout == 0 and wait.next_timer in (0, 1, 2),
        "nowait": wait.timeout == 0 and mode == NOWAIT,
        "once": wait.timeout == 0 and mode == ONCE,
        "stopped": wait.timeout == 0 and wait.stopped,
        "idle": wait.timeout == 0 and wait.idle,
        "closing": wait.timeout == 0 and wait.closing,
        "pending": wait.timeout == 0 and wait.pending,
        "not-alive": wait.timeout == 0 and not wait.in_flight and wait.next_timer == -1,
        "ready": wait.timeout == 0 and poll["events"] > 0,
    }[poll["reason_code"]]


class Exact(Case):
    def judge(self, command, binary, version, mode, seed, count, *extras):
        """Returns the (kind, phase) of each callback."""
        log = self.dir / "log"
        events = self.trace(*command, seed, mode, count, log, *extras,
                            env={"LD_PRELOAD": program("libwait_spy.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"})
        lines = [line.split() for line in log.read_text().splitlines()]
        self.judge_polls(of(events, "poll"), [Wait(*map(int, l[1:])) for l in lines if l[0] == "wait"], mode)

        logged = [line for line in lines if line[0] == "callback"]
        seen = [e for e in of(events, "callback") if e["kind"] not in ("work", "walk")]
        self.assertEqual([e["kind"] for e in seen], [line[1] for line in logged])
        backtraces = [[int(frame, 16) for frame in line[3:]] for line in logged]
        name_calls_through_registers(binary, backtraces)
        for event, frames in zip(seen, backtraces):
            self.assertEqual(event["phase"], true_phase(binary, event["kind"], frames), event)
        self.judge_iterations(events, seen, [int(line[2]) for line in logged], version, mode)
        self.uvtrace("diagram", self.recording)
        return [(e["kind"], e["phase"]) for e in seen]

    def judge_iterations(self, events, seen, prepares, version, mode):
        """What comes before prepare in an iteration sees the count of the one before."""
        polls = [e for e in of(events, "poll") if not e.get("continued")]
        self.assertEqual([e["iteration"] for e in polls], list(range(1, prepares[-1] + 1)))
        for event, count in zip(seen, prepares):
            allowed = {"idle": [1], "pending": [0, 1]}.get(event["phase"], [0])
            if event["phase"] == "timers" and version == "1.44.2":
                allowed = [0, 1] if mode == ONCE else [1]
            self.assertIn(event["iteration"] - count, allowed, event)

    def judge_polls(self, polls, waits, mode):
        self.assertEqual(sum(poll["waits"] for poll in polls), len(waits))
        waits = iter(waits)
        for poll in polls:
            own = [next(waits) for _ in range(poll["waits"])]
            wait = next((w for w in own if w.timeout), own[-1])
            self.assertEqual(poll["timeout_ms"], wait.timeout, poll)
            self.assertTrue(poll.get("continued") or reason_holds(poll, wait, mode), (poll, own))

    def judge_all_modes(self, command, binary, version, seed=0, count=2500):
        seen = []
        for mode in (DEFAULT, ONCE, NOWAIT):
            for number, extras in enumerate([[], ["metrics"], ["signals"], ["metrics", "signals"]]):
                with self.subTest(version=version, mode=mode, extras=extras):
                    seen += self.judge(command, binary, version, mode, seed + 4 * mode + number, count, *extras)
        return seen

    def test_every_version_and_mode_has_no_wrong_missing_or_extra_callback(self):
        total = 0
        for index, version in enumerate(VERSIONS):
            command = ["--libuv", libuv(version), program("random_loop")]
            seen = self.judge_all_modes(command, f"{libuv(version)}/lib/libuv.so.1", version, 100 * index)
            self.assertEqual(ENDINGS - set(seen), set(), version)
            total += len(seen)
        print(f"{total} callbacks judged", file=sys.stderr)
        self.assertGreaterEqual(total, 100_000)

    def judge_static(self, version, *flags):
        binary = self.compile("random_loop.c", "-O2", "-Wl,--export-dynamic-symbol=note_wait", *flags)
        self.assertEqual(ENDINGS - set(self.judge_all_modes([binary], binary, version, 7, 1500)), set())

    def test_the_systems_static_libuv_is_as_exact(self):
        version = pkg_config("--modversion", "libuv-static")
        self.judge_static(version[0] if version else need("libuv_a.a"), *pkg_config("--libs", "libuv-static"))

    def test_a_newer_static_libuv_is_as_exact(self):
        self.judge_static("1.51.0", f"{libuv('1.51.0')}/lib/libuv.a")

    def test_a_libuv_that_calls_itself_directly_is_as_exact(self):
        library = self.dir / "libuv.so.1"
        self.check("cc", "-shared", "-o", library, "-Wl,-Bsymbolic,-soname,libuv.so.1,--whole-archive",
                   f"{libuv('1.51.0')}/lib/libuv.a", "-Wl,--no-whole-archive")
        seen = self.judge_all_modes(["--libuv", library, program("random_loop")], library, "1.51.0", 7, 1500)
        self.assertEqual(ENDINGS - set(seen), set())

    def test_asan_optimised_and_stripped_programs_are_as_exact(self):
        for flags in (["-O0"], ["-O2"], ["-O2", "-s"], ["-O1", "-fsanitize=address"]):
            binary = self.compile("random_loop.c", *flags, "-rdynamic", *pkg_config("--libs", "libuv"))
            for mode, version in enumerate(["1.44.2", "1.48.0", "1.52.1"]):
                with self.subTest(flags=flags, version=version):
                    self.judge(["--libuv", libuv(version), binary], f"{libuv(version)}/lib/libuv.so.1",
                               version, mode, 50, 2000)

    def test_the_short_way_through_a_wrapper_records_what_the_long_way_does(self) -> None:
        """With --check every call goes the long way. Without it most go the short way, once the first stacks are taken."""
        load = self.compile("../bench/loads.c", "-O2", *pkg_config("--cflags", "--libs", "libuv"))

        def facts(*options: str) -> list[dict[str, object]]:
            return [{key: value for key, value in event.items() if not key.endswith("_ns") and key not in ("pid", "tid")}
                    for event in self.trace(*options, load, "rounds", 1000) if event["event"] in ("call", "callback")]
        short = facts()
        self.assertEqual(len(of(short, "call", function="uv_write")), 1000)
        self.assertEqual(short, facts("--check"))
