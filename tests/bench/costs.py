"""The costs of checking the heap, of following JavaScript's tasks, of starting up, and in memory."""

from pathlib import Path

from measure import HERE, RECORD, UVTRACE, VIEWS, best, heading, load, ratio_row, row, run, verdict


def heap(shrink: int) -> None:
    """ASan and valgrind get less to do, to save time. Nobody's start-up is counted."""
    size = 10_000 // shrink
    sizes = {"untraced": size, "`run`": size, "ASan": size // 5, "valgrind": size // 10}
    commands = {"untraced": [load("plain")], "`run`": [UVTRACE, "run", load("plain")], "ASan": [load("asan")],
                "valgrind": ["valgrind", "--quiet", load("plain")]}
    timings = best({way: [*words, "heap", sizes[way]] for way, words in commands.items()})
    each = {way: timing.work / sizes[way] * 1e6 for way, timing in timings.items()}
    heading("A callback that calls malloc and free 1,000 times")
    for way, ns in each.items():
        ratio_row(way, f"{ns:,.1f} ns a pair", ns / each["untraced"], 1.2 if way == "`run`" else None)


def tasks(shrink: int) -> None:
    """By processor time, so that the recorder counts, as do Node's own writing threads."""
    heading("JavaScript's tasks, against `--trace-event-categories node.async_hooks`")
    ways = {"plain": ["node"], "theirs": ["node", "--trace-event-categories", "node.async_hooks"],
            "record --tasks": [*RECORD, "--tasks", "node"], "run": [UVTRACE, "run", "node"]}
    for kind, full in {"awaits": 50_000, "ticks": 100_000, "immediates": 50_000, "requests": 4_000}.items():
        count = full // shrink
        timings = best({way: [*words, HERE / "tasks.js", kind, count] for way, words in ways.items()}, runs=3)
        added = {way: (timing.cpu - timings["plain"].cpu) / count * 1e6 for way, timing in timings.items()}
        for way in ("record --tasks", "run"):
            ratio_row(f"`{way}`, {count:,} {kind}", f"adds {added[way]:.1f} us each against {added['theirs']:.1f}",
                      added[way] / added["theirs"], 0.5)


def start(shrink: int) -> None:
    timings = best({"hello": [UVTRACE, "run", "hello"], "node": ["node", "-e", "0"],
                    "traced": [UVTRACE, "run", "--", "node", "-e", "0"]}, runs=15)
    hello, added = timings["hello"].wall * 1e3, (timings["traced"].wall - timings["node"].wall) * 1e3
    heading("Starting up")
    row("`run hello`", f"{hello:.0f} ms", verdict(hello, 30, " ms"))
    row("`run -- node -e 0`", f"adds {added:.0f} ms", verdict(added, 50, " ms"))


def peak_megabytes(*words: object, under: tuple[object, ...] = ()) -> float:
    run(*under, "/usr/bin/time", "-o", "peak.txt", "-f", "%M", *words)
    return int(Path("peak.txt").read_text()) / 1024


def memory(shrink: int) -> None:
    heading("Memory")
    for name, size in ("timers", 1_000_000 // shrink), ("rounds", 500_000 // shrink):
        scene = [load("plain"), name, size]
        added = peak_megabytes(*scene, under=(*RECORD, "--")) - peak_megabytes(*scene)
        row(f"the probe, {size:,} {name}", f"adds {added:.1f} MB", verdict(added, 8, " MB a thread"))
    peak, view = max((peak_megabytes(UVTRACE, *words, "trace.uvt"), view) for view, words in VIEWS.items())
    row("the views, on those rounds", f"{peak:.0f} MB for the largest ({view})", verdict(peak, 100, " MB"))
