"""uvtrace's cost beside uftrace's and LTTng-UST's. Run it with `tools/dev bench [PART...]`.

The parts are idle, servers, tasks, start, memory and wide. Rivals take turns, so that a noisy machine
disturbs them alike. Each figure is the best of its runs, but a server's is the median of its pairs."""

import functools
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "e2e"))
from harness import BUILD, SOURCE, UVTRACE, pkg_config  # noqa: E402

ITERATIONS = 3_000_000
RECORD = [UVTRACE, "record", "-o", "trace.uvt"]
WIDE = {"timers": 100_000, "stat": 1_000_000, "connections": 10_000, "churn": 1_000_000, "threads": 1_000_000,
        "print": 1_000_000}
VIEWS = {"show": ["show"], "show --json": ["show", "--json"], "report": ["report"], "diagram": ["diagram"],
         "diff": ["diff", "trace.uvt"], ".json": ["export", "-o", "null.json"], ".html": ["export", "-o", "out.html"]}


class Run:
    """Runs a command to its end: `wall` seconds, and the program's own `took` seconds."""

    def __init__(self, *words, output=os.devnull):
        with open(output, "wb") as out, tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            process = subprocess.Popen([str(w) for w in words], stdin=subprocess.DEVNULL, stdout=out, stderr=errors)
            status = process.wait()
            self.wall = time.perf_counter() - start
            errors.seek(0)
            self.said = errors.read().decode()
        if status or "lost" in self.said:
            sys.exit(f"{words} failed or lost events:\n{self.said}")
        self.took = sum(map(int, re.findall(r"took (\d+)", self.said))) / 1e9


def best(rounds, **rivals):
    results = [{name: rival() for name, rival in rivals.items()} for _ in range(rounds)]
    return {name: min(result[name] for result in results) for name in rivals}


def megabytes(*words):
    return int(Run("/usr/bin/time", "-f", "peak %M", *words).said.split("peak ")[-1]) / 1024


def row(what, figure, target=""):
    print(f"| {what} | {figure} | {target} |", flush=True)


def verdict(ratio, limit):
    return f"{ratio:.2f}x (at most {limit}x){'' if ratio <= limit else ': MISSED'}"


def build():
    libuv, linked = pkg_config("--cflags", "--libs", "libuv"), pkg_config("--cflags", "--libs", "uvtrace")
    for name, flags in {"plain": libuv, "pg": ["-pg", *libuv], "linked": linked, "hooked": ["-DHOOK", *linked],
                        "lttng": ["-DLTTNG", f"-I{HERE}", *libuv, *pkg_config("--libs", "lttng-ust")]}.items():
        Run("cc", "-O2", "-g", HERE / "loads.c", "-o", name, f"-Wl,-rpath,{BUILD}/src", *flags)


def with_lttng(*command):
    shutil.rmtree("lttng-out", ignore_errors=True)
    for words in ("create bench --output lttng-out", "enable-channel -u --subbuf-size 4M --num-subbuf 8 all",
                  "enable-event -u -c all bench:point", "start"):
        Run("lttng", "--no-sessiond", *words.split())
    took = Run(*command).took
    Run("lttng", "--no-sessiond", "destroy", "bench")
    return took


def idle():
    load = ["idle", ITERATIONS]
    os.environ["LTTNG_HOME"] = os.getcwd()
    daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"])
    try:
        time.sleep(1)
        took = best(9, plain=lambda: Run("./plain", *load).took, linked=lambda: Run("./linked", *load).took,
                    record=lambda: Run(*RECORD, "./plain", *load).took,
                    uftrace=lambda: Run("uftrace", "record", "--no-libcall", "./pg", *load).took,
                    lttng=lambda: with_lttng("./lttng", *load))
    finally:
        daemon.terminate()
        daemon.wait()
    added = {name: (seconds - took["plain"]) / ITERATIONS * 1e9 for name, seconds in took.items()}
    row("the idle loop, untraced", f"{took['plain'] / ITERATIONS * 1e9:.0f} ns an iteration")
    row("uftrace, the callback only", f"adds {added['uftrace']:.0f} ns")
    row("LTTng-UST, callback and wait", f"adds {added['lttng']:.0f} ns")
    row("`record`, callback and wait", f"adds {added['record']:.0f} ns", verdict(added["record"] / added["uftrace"], 0.5))
    row("its recording", f"{os.path.getsize('trace.uvt') / ITERATIONS:.1f} bytes an iteration", "at most 12")
    row("linked, no hook", f"adds {added['linked']:.1f} ns", verdict(took["linked"] / took["plain"], 1.03))

    def export():
        Path("out.json").unlink(missing_ok=True)
        return Run(UVTRACE, "export", "-o", "out.json", "trace.uvt").wall

    def dump():
        Path("theirs.json").unlink(missing_ok=True)
        return Run("uftrace", "dump", "--chrome", output="theirs.json").wall

    wall = best(5, report=lambda: Run(UVTRACE, "report", "trace.uvt").wall, theirs=lambda: Run("uftrace", "report").wall,
                export=export, dump=dump)
    row("`report`", f"{wall['report']:.2f} s against {wall['theirs']:.2f} s", verdict(wall["report"] / wall["theirs"], 0.5))
    row("`export` to JSON", f"{wall['export']:.2f} s for {os.path.getsize('out.json') >> 20} MB against {wall['dump']:.2f} s "
        f"for {os.path.getsize('theirs.json') >> 20} MB", verdict(wall["export"] / wall["dump"], 0.5))
    wall = best(3, plain=lambda: Run(BUILD / "tools/examples/idle").wall, run=lambda: Run(UVTRACE, "run", "idle").wall)
    row("`run idle`", f"{wall['run']:.2f} s against {wall['plain']:.2f} s", verdict(wall["run"] / wall["plain"], 1.5))


def throughput(command, load):
    """The server and its load each get a core, and the recorder shares them."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as server:
        load = ["taskset", "-c", "1", *load.format(port=int(server.stdout.readline())).split()]
        for _ in ("warm-up", "measured"):
            said = subprocess.run(load, capture_output=True, text=True, check=True).stdout
        server.communicate()
    return float(re.search(r"Requests/sec: +([\d.]+)", said)[1])


def servers():
    for name, command, load in [("a C echo server", ["./plain", "echo"], "./plain rally {port}"),
                                ("a Node HTTP server", ["node", SOURCE / "tests/scripts/server.js"],
                                 "wrk -t1 -c32 -d2s http://127.0.0.1:{port}/")]:
        command = ["taskset", "-c", "0", *command]
        pairs = [(throughput(command, load), throughput([*RECORD, "--", *command], load)) for _ in range(31)]
        low, loss, high = statistics.quantiles(100 * (1 - traced / plain) for plain, traced in pairs)
        row(f"{name}, {statistics.median(plain for plain, _ in pairs):,.0f} requests a second",
            f"loses {loss:.1f}% (middle half: {low:.1f} to {high:.1f})",
            "at most 3%" + (": MISSED" if loss > 3 else ""))


def processor_seconds(*words: object) -> float:
    """Of the command and all that it starts, so the recorder counts, as do Node's own writing threads."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    Run(*words)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def tasks() -> None:
    for kind, count in {"awaits": 200_000, "ticks": 200_000, "immediates": 100_000, "requests": 10_000}.items():
        load = [HERE / "tasks.js", kind, count]
        ways = {"plain": ["node"], "theirs": ["node", "--trace-event-categories", "node.async_hooks"],
                "record --tasks": [*RECORD, "--tasks", "node"], "run": [UVTRACE, "run", "node"]}
        took = best(3, **{way: functools.partial(processor_seconds, *words, *load) for way, words in ways.items()})
        added = {way: (seconds - took["plain"]) / count * 1e6 for way, seconds in took.items()}
        for way in ("record --tasks", "run"):
            row(f"`{way}`, {count:,} {kind}", f"adds {added[way]:.1f} us each against {added['theirs']:.1f} us",
                verdict(added[way] / added["theirs"], 0.5))


def start():
    wall = best(15, hello=lambda: Run(UVTRACE, "run", "hello").wall, node=lambda: Run("node", "-e", "0").wall,
                traced=lambda: Run(UVTRACE, "run", "--", "node", "-e", "0").wall)
    row("`run hello`", f"{wall['hello'] * 1e3:.0f} ms", "at most 30")
    row("`run -- node -e 0`", f"adds {(wall['traced'] - wall['node']) * 1e3:.0f} ms", "at most 50")


def memory():
    for load in (["idle", ITERATIONS], ["timers", 1_000_000]):
        Run(*RECORD, "--", "/usr/bin/time", "-o", "inner", "-f", "%M", "./plain", *load)
        probe = int(Path("inner").read_text()) / 1024 - megabytes("./plain", *load)
        row(f"the probe, {load[0]} {load[1]:,}", f"{probe:.1f} MB", "8 MB a thread")
    Run(*RECORD, "./plain", "idle", 25_000_000)
    peaks = {name: megabytes(UVTRACE, *view, "trace.uvt") for name, view in VIEWS.items()}
    worst = max(peaks, key=peaks.get)
    row("readers, on 100 million events", f"at most {peaks[worst]:.0f} MB ({worst})", "under 100")


def wide():
    """Nanoseconds for each unit of work: added to the program, and taken by each view."""
    print("\n| load | size | untraced | hook adds | `record` adds | `run` adds |", " | ".join(VIEWS), "|")
    print("|---" * (6 + len(VIEWS)) + "|")
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    for name, base in WIDE.items():
        # One address has too few ports for 100,000 connections.
        for size in (base // 10, min(base, limit // 2 - 64)) if name == "connections" else (base, base * 10):
            load = [name, size]
            wall = best(3 if size < 1_000_000 else 1, plain=lambda: Run("./plain", *load).wall,
                        hook=lambda: Run("./hooked", *load).wall, record=lambda: Run(*RECORD, "./plain", *load).wall,
                        run=lambda: Run(UVTRACE, "run", "./plain", *load).wall)
            cells = [wall["plain"], *(wall[way] - wall["plain"] for way in ("hook", "record", "run")),
                     *(Run(UVTRACE, *view, "trace.uvt").wall for view in VIEWS.values())]
            row(name, f"{size:,}", " | ".join(f"{seconds / size * 1e9:,.0f}" for seconds in cells))


def main(names):
    parts = {part.__name__: part for part in (idle, servers, tasks, start, memory, wide)}
    with tempfile.TemporaryDirectory(prefix="uvtrace-bench-") as directory:
        os.chdir(directory)
        os.symlink(os.devnull, "null.json")
        build()
        print("| what | measured | target |\n|---|---|---|")
        for name in names or parts:
            parts[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
