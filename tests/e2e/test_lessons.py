"""Each example's "Look for" holds in its trace, and the manual's excerpts are real."""

import json
import re

from harness import NO_STALLS, PHASES, SOURCE, UVTRACE, Case, libuv, need, of, texts, warnings

MISTAKES = {"idle": {"unclosed-handle", "busy-loop"}, "closing": {"close-not-finished"}, "pool-starved": {"pool-wait"},
            "stale-clock": {"stale-clock"}, "blocking": {"stall"}, "early-free": {"freed-in-use"},
            "local-request": {"local-in-use"}, "reused-request": {"request-in-flight"}, "closed-twice": {"closed-twice"},
            "init-twice": {"initialised-twice"}}


def phases(events, **keys):
    return [e["phase"] for e in of(events, "callback", **keys)]


def runs(events):
    return of(events, "call", function="uv_run")


def waited_for_a_job(events: list[dict]) -> bool:
    """Whether the file request ran on a worker that had first run one of the long jobs."""
    request, = of(events, "work", op="access")
    return any(job["start_ns"] < request["start_ns"] for job in of(events, "callback", kind="work", tid=request["tid"]))


def calls_before_mistake(events: list[dict]) -> list[str]:
    return [call["function"] for call in of(events[:events.index(of(events, "finding")[0])], "call")]


def stall_limit(example: str) -> list[str]:
    """The blocking example computes for 200 ms, and its fix is held to the same limit."""
    return ["--stall", "190ms"] if example.startswith("blocking") else NO_STALLS


def timers_claim(events, _):
    reasons = {poll["reason_code"] for poll in of(events, "poll") if poll["timeout_ms"]}
    first, second = of(events, "callback")[:2]
    return (texts(events), reasons, first["iteration"] - second["iteration"]), (
        ["first", "second", "tick 1", "tick 2", "tick 3", "no tick for 100 ms"], {"timer"}, 0)


def counts_claim(events, _):
    counts = [tuple(map(int, re.findall(r"\d", line))) for line in texts(events) if 'data "mine"' in line]
    return (texts(events)[0], counts), (
        "the same loop again: yes", [(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 0, 0), (1, 0, 1), (1, 0, 0), (0, 0, 0)])


# Each gives what the trace has, and what the lesson says that it has.
CLAIMS = {
    "hello": lambda e, _: ((texts(e), of(e, "poll"), runs(e)[0]["reason"]),
                           (["Now quitting."], [], "no active handles or requests, so no iteration ran")),
    "registry": lambda e, _: ([(o["text"], o.get("phase")) for o in of(e, "output") if "loop" not in o["text"]],
                              [("the bell rang", None), ("someone knocked", None), ("the bell rang", "timers"),
                               ("someone knocked", "poll")]),
    "default-loop": counts_claim,
    "timers": timers_claim,
    "fs": lambda e, _: (([w["op"] for w in of(e, "work")], phases(e), texts(e)[:2]),
                        (["open", "read", "close", "stat"], ["poll"] * 4, texts(e)[2:])),
    "errors": lambda e, _: (([c["result"] for c in of(e, "call", function="uv_fs_open")], of(e, "callback")[0]["error"]),
                            ([-2, 0], "ENOENT")),
    "phases": lambda e, _: ((phases(e), [t.split(":")[0] for t in texts(e)]), (PHASES, PHASES)),
    "run-modes": lambda e, _: (texts(e), ["alive after NOWAIT: 1", "tick 1", "alive after ONCE: 1", "tick 2", "tick 3",
                                          "alive after DEFAULT: 0"]),
    "stop": lambda e, _: ((of(e, "poll")[0]["reason_code"], phases(e), [r["result"] for r in runs(e)]),
                          ("stopped", ["prepare", "check"], [1, 0])),
    "ref-unref": lambda e, _: ((texts(e)[0], texts(e)[-1], runs(e)[0]["result"]),
                               ("heartbeat, referenced: 0", "heartbeat still active: 1", 0)),
    "prepare-check": lambda e, _: ((phases(e)[:2], texts(e)[0]), (["prepare", "check"], "the loop slept: yes")),
    "closing": lambda e, _: ((phases(e), of(e, "call")[-1]["error"]), ([], "EBUSY")),
    "closing-fixed": lambda e, _: ((phases(e), of(e, "call")[-1]["result"]), (["closing"], 0)),
    "idle-fixed": lambda e, _: ((phases(e), of(e, "call")[-1]["result"]), (["idle"] * 10, 0)),
    "pending": lambda e, _: (phases(e, kind="write", status=0), ["pending", "poll", "closing"]),
    "async": lambda e, _: ((len(of(e, "call", function="uv_async_send")), phases(e)), (5, ["poll"])),
    "work": lambda e, _: (([c["tid"] != c["pid"] for c in of(e, "callback", kind="work")], phases(e, kind="after_work"),
                           sorted(texts(e)[1:])),
                          ([True], ["poll"] * 2, ["the first job: done", "the second job: ECANCELED"])),
    "pool-starved": lambda e, _: (waited_for_a_job(e), True),
    "pool-starved-fixed": lambda e, _: (waited_for_a_job(e), False),
    "tcp-echo": lambda e, _: ((texts(e), [w["op"] for w in of(e, "work")]), (["echoed: ping"], ["access"])),
    "spawn": lambda e, _: ((texts(e)[0], [(c["kind"], c["phase"]) for c in of(e, "callback")]),
                           ("the signal is sent", [("signal", "poll"), ("exit", "poll")])),
    "stale-clock": lambda e, _: (texts(e), ["fired early"]),
    "stale-clock-fixed": lambda e, _: (texts(e), ["fired on time"]),
    "blocking": lambda e, _: (texts(e), ["computed", "urgent"]),
    "blocking-fixed": lambda e, _: (texts(e), ["urgent", "computed"]),
    "early-free": lambda e, _: (calls_before_mistake(e)[-1:], ["uv_close"]),
    "early-free-fixed": lambda e, _: (phases(e), ["timers", "closing"]),
    "local-request": lambda e, _: ("uv_write" in calls_before_mistake(e), True),
    "local-request-fixed": lambda e, _: (phases(e, kind="write", status=0), ["pending"]),
    "reused-request": lambda e, _: (calls_before_mistake(e)[-2:], ["uv_write"] * 2),
    "reused-request-fixed": lambda e, _: ([c["object"] for c in of(e, "callback")], ["write#1", "write#2"]),
    "closed-twice": lambda e, _: (calls_before_mistake(e)[-3:], ["uv_walk", "uv_close", "uv_close"]),
    "closed-twice-fixed": lambda e, _: ([c["object"] for c in of(e, "call", function="uv_close")], ["timer#2", "timer#1"]),
    "init-twice": lambda e, _: (calls_before_mistake(e)[-2:], ["uv_run", "uv_timer_init"]),
    "init-twice-fixed": lambda e, _: ([c["object"] for c in of(e, "callback")], ["timer#1"] * 2),
    "timer-order": lambda e, is_old: (texts(e), ["timer", "check"] if is_old else ["check", "timer"]),
}


def without_times(text):
    """Lines without what changes from run to run, and without the padding that follows from it."""
    text = re.sub(r"[\d.,]+ (ns|us|ms|s)\b|worker \d|\(\d+%\)", "", text)
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


class Lessons(Case):
    def check_lessons(self, *options):
        is_old = "libuv 1.44" in self.uvtrace("run", *options, "hello").stdout
        for name, claim in CLAIMS.items():
            with self.subTest(name):
                self.assertEqual(*claim(self.trace("--check", *options, *stall_limit(name), name), is_old))
                self.assertEqual({w["code"] for w in warnings(self.report())}, MISTAKES.get(name, set()))
                self.uvtrace("diagram", self.recording)

    def check_idle(self, *options):
        # Into a file, because a pipe would not wait for "Idling" on a machine that is slow enough.
        trace = self.dir / "trace.txt"
        self.check("sh", "-c", '"$@" > "$0"', trace, UVTRACE, "run", "-o", self.recording, *NO_STALLS, *options, "idle")
        text = trace.read_text()
        self.assertLessEqual(len(text.splitlines()), 80)
        self.assertRegex(text, r"(?s)> Idling.*did not wait: idle#1 is active.*to 9,999,999: the same.*"
                               r"iteration 10,000,000.*EBUSY.*idle#1 was stopped but never closed.*busy-loop")
        self.assertLessEqual(self.recording.stat().st_size, 16 * 10_000_000)

    def test_every_claim_holds_on_the_installed_libuv(self):
        self.check_lessons()

    def test_every_claim_holds_on_the_oldest_libuv(self):
        self.check_lessons("--libuv", libuv("1.44.2"))

    def test_every_claim_holds_on_the_newest_libuv(self):
        self.check_lessons("--libuv", libuv("1.52.1"))

    def test_idle_folds_into_a_short_trace_and_a_small_page(self):
        self.check_idle()
        self.uvtrace("export", "-o", self.dir / "idle.html", self.recording)
        self.assertLess((self.dir / "idle.html").stat().st_size, 2_000_000)

    def test_idle_does_so_on_the_newest_libuv_too(self):
        self.check_idle("--libuv", libuv("1.52.1"))

    def test_every_example_says_what_to_look_for_and_every_mistake_has_its_fix(self):
        names = [e["name"] for e in json.loads(self.uvtrace("examples", "--json").stdout)]
        self.assertEqual({name for name in names if not name.startswith("node-")}, {"idle", *CLAIMS})
        self.assertLessEqual({f"{name}-fixed" for name in MISTAKES}, set(names))
        for name in names:
            self.assertRegex(self.uvtrace("examples", name).stdout, r"\A/[*/] Look for: ")

    def test_an_example_whose_interpreter_is_missing_says_so_and_can_be_read(self) -> None:
        no_node = {"PATH": str(self.dir)}
        self.assertRefused(["run", "node-order"], "needs node, which is not on PATH", 127, env=no_node)
        self.assertIn("Look for: ", self.uvtrace("examples", "node-order", env=no_node).stdout)
        self.assertNotIn("node-order", self.uvtrace("examples", env=no_node).stdout)

    def test_the_excerpts_in_the_manual_are_what_uvtrace_prints(self):
        """They are from libuv 1.44.2. A line of three dots stands for lines left out."""
        pages = (SOURCE / "README.md").read_text() + (SOURCE / "docs/tour.md").read_text()
        excerpts = re.findall(r"```\n\$ uvtrace run ([\w-]+)\n(.*?)```", pages, re.S)
        self.assertGreater(len(excerpts), 5)
        for name, excerpt in excerpts:
            with self.subTest(name):
                if name.startswith("node-"):
                    need("node")
                options = ["--tasks"] if name.startswith("node-") else ["--check", "--libuv", libuv("1.44.2")]
                self.record(*options, *([] if name == "blocking" else NO_STALLS), name)
                printed = "\n".join(without_times(self.show() + self.uvtrace("report", self.recording).stdout))
                parts = "\n".join(without_times(excerpt)).split("...\n")
                self.assertRegex(printed, "(?s)" + ".*".join(re.escape(part.removesuffix("\n...")) for part in parts))
