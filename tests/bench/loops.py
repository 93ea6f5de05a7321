"""A busy loop's cost under uvtrace and under uftrace, and the time that each takes to read its recording."""

import os
import re
import statistics
import sys
from pathlib import Path

from measure import RECORD, UVTRACE, VIEWS, Timing, best, heading, load, ratio_row, row, run, verdict

# What uvtrace records in a round, besides the wait in poll, which uftrace does not see.
CALLS_OF_A_ROUND = {"uv_write", "uv_timer_start", "uv_timer_init", "uv_close",
                    "give_buffer", "end_round", "free_request", "free_handle"}


def uftrace(command: str, recording: str, *words: object) -> list[object]:
    return ["uftrace", command, "--no-pager", "-d", f"{recording}.uftrace", *words]


def added_ns(timings: dict[str, Timing], size: int) -> dict[str, float]:
    return {name: (timing.work - timings["plain"].work) / size * 1e9 for name, timing in timings.items()}


def check_same_calls(size: int) -> None:
    run(*uftrace("report", "same", "--no-event", "-f", "call"), output="calls.txt")
    counts = re.findall(r"^ *(\d+) +(\S+)$", Path("calls.txt").read_text(), re.MULTILINE)
    frequent = {name for count, name in counts if int(count) >= size}
    if frequent != CALLS_OF_A_ROUND:
        sys.exit(f"uftrace and uvtrace differ in whether they record {sorted(frequent ^ CALLS_OF_A_ROUND)}")


def linked_row(size: int, count: int) -> None:
    """This cost is less than the difference between two bests of 7, so it is the median of many short pairs."""
    pairs = [[run(load(build), "rounds", size).work for build in ("plain", "linked")] for _ in range(count)]
    added = statistics.median(linked - plain for plain, linked in pairs)
    ratio_row("linked, no hook", f"adds {added / size * 1e9:,.0f} ns",
              statistics.median(linked / plain for plain, linked in pairs), 1.03)


def rounds(shrink: int) -> None:
    """uftrace is measured twice: as it comes, and held to the calls and callbacks that uvtrace records."""
    size = 100_000 // shrink
    scene = ["rounds", size]
    rivals = {"all": "", "same": " of the same calls"}
    timings = best({"plain": [load("plain"), *scene],
                    "an empty hook": [load("hooked"), *scene], "`record`": [*RECORD, load("plain"), *scene],
                    "`run`": [UVTRACE, "run", load("plain"), *scene],
                    "all": uftrace("record", "all", load("pg"), *scene),
                    "same": uftrace("record", "same", load("pg-same-calls"), *scene)})
    check_same_calls(size)
    added = added_ns(timings, size)
    heading(f"{size:,} rounds: a write, a read, a timer's restart and a handle's life")
    row("untraced", f"{timings['plain'].work / size * 1e9:,.0f} ns a round", "")
    linked_row(size // 10, 301 // shrink + 1)
    for way, limit in {"`record`": 0.2, "an empty hook": 0.5}.items():
        for rival, which in rivals.items():
            ratio_row(f"{way} against `uftrace record`{which}", f"adds {added[way]:,.0f} ns against {added[rival]:,.0f}",
                      added[way] / added[rival], limit)
    row("`run`", f"adds {added['`run`']:,.0f} ns", "")
    size_row("a round", size, 30)

    pairs = {"show --no-fold": (["replay"], 0.2), "report": (["report"], 0.2), ".json": (["dump", "--chrome"], 0.5)}
    timings = best({view: [UVTRACE, *VIEWS[view], "trace.uvt"] for view in (*pairs, "diff", ".html")} |
                   {f"{view} {rival}": uftrace(words[0], rival, *words[1:])
                    for view, (words, _) in pairs.items() for rival in rivals})
    for view, (words, limit) in pairs.items():
        for rival, which in rivals.items():
            wall_row(f"{title_of(view)} against `uftrace {' '.join(words)}`{which}", timings[view], timings[f"{view} {rival}"], limit)
    wall_row("`diff` against `show --no-fold`", timings["diff"], timings["show --no-fold"], 2)
    row(title_of(".html"), f"{timings['.html'].wall * 1e3:,.0f} ms", "")


def idle(shrink: int) -> None:
    """uftrace records the callback, and uvtrace the wait in poll as well."""
    size = 1_000_000 // shrink
    scene = ["idle", size]
    timings = best({"plain": [load("plain"), *scene], "linked": [load("linked"), *scene],
                    "hook": [load("hooked"), *scene], "record": [*RECORD, load("plain"), *scene],
                    "run": [UVTRACE, "run", load("plain"), *scene], "uftrace": uftrace("record", "idle", load("pg"), *scene)})
    added = added_ns(timings, size)
    heading(f"{size:,} iterations of an idle handle")
    row("untraced", f"{timings['plain'].work / size * 1e9:,.0f} ns an iteration", "")
    ratio_row("linked, no hook", f"adds {added['linked']:,.0f} ns", timings["linked"].work / timings["plain"].work)
    for way, title, limit in ("record", "`record`", 0.5), ("hook", "an empty hook", None):
        ratio_row(f"{title} against `uftrace record`", f"adds {added[way]:,.0f} ns against {added['uftrace']:,.0f}",
                  added[way] / added["uftrace"], limit)
    wall_row("`run` against untraced", timings["run"], timings["plain"], 1.5)
    size_row("an iteration", size, 12)


def title_of(view: str) -> str:
    return f"`export` to {view}" if view.startswith(".") else f"`{view}`"


def wall_row(what: str, ours: Timing, theirs: Timing, limit: float) -> None:
    ratio_row(what, f"{ours.wall * 1e3:,.0f} ms against {theirs.wall * 1e3:,.0f} "
              f"(CPU {ours.cpu * 1e3:,.0f} against {theirs.cpu * 1e3:,.0f})", ours.wall / theirs.wall, limit)


def size_row(unit: str, count: int, limit: int) -> None:
    each = os.path.getsize("trace.uvt") / count
    row("the recording", f"{each:.1f} bytes {unit}", verdict(each, limit, " bytes"))
