"""Builds and times the benchmark's programs, and prints its rows."""

import functools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "e2e"))
from harness import BUILD, UVTRACE, pkg_config  # noqa: E402

RECORD = [UVTRACE, "record", "-o", "trace.uvt"]
RUNS = 7
# Each is followed by a recording's name. null.json is a link to /dev/null.
VIEWS = {"show": ["show"], "show --no-fold": ["show", "--no-fold"], "show --json": ["show", "--json"],
         "report": ["report"], "diagram": ["diagram"], "diff": ["diff", "trace.uvt"],
         ".json": ["export", "-o", "null.json"], ".html": ["export", "-o", "out.html"]}


@dataclass
class Timing:
    """In seconds."""

    wall: float
    cpu: float  # of the command and all that it started
    work: float  # the wall time of a load's own work, without starting up and ending


def run(*words: object, output: str = os.devnull, statuses: tuple[int, ...] = (0,)) -> Timing:
    took = Path("took.txt")
    took.write_text("0")
    with open(output, "wb") as out, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in words], stdin=subprocess.DEVNULL, stdout=out, stderr=errors,
                                   env={**os.environ, "TOOK_FILE": str(took)})
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        said = errors.read().decode()
    if process.returncode not in statuses or re.search(r"\blost\b", said):
        sys.exit(f"{words} failed or lost events:\n{said}")
    return Timing(wall, usage.ru_utime + usage.ru_stime, int(took.read_text()) / 1e9)


def best(commands: Mapping[str, list], runs: int = RUNS) -> dict[str, Timing]:
    """The least of each time. The commands take turns, so that a noisy machine disturbs them alike."""
    turns = [{name: run(*words) for name, words in commands.items()} for _ in range(runs)]
    return {name: Timing(*(min(getattr(turn[name], kind) for turn in turns) for kind in ("wall", "cpu", "work")))
            for name in commands}


@functools.cache
def load(build: str) -> str:
    """Compiles loads.c in one of several ways, and returns the program."""
    libuv, linked = pkg_config("--cflags", "--libs", "libuv"), pkg_config("--cflags", "--libs", "uvtrace")
    flags = {"plain": libuv, "linked": linked, "hooked": ["-DHOOK", *linked], "pg": ["-pg", *libuv],
             "pg-same-calls": ["-pg", "-DSAME_CALLS", *libuv], "asan": ["-fsanitize=address", *libuv]}[build]
    run("cc", "-O2", "-g", HERE / "loads.c", "-o", build, f"-Wl,-rpath,{BUILD}/src", *flags)
    return f"./{build}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns or ("what", "measured", "target"))
    print("|---" * (len(columns) or 3) + "|")


def verdict(figure: float, limit: float, unit: str) -> str:
    return f"at most {limit:g}{unit}: {'met' if figure <= limit else 'MISSED'}"


def ratio_row(what: str, figures: str, ratio: float, limit: float | None = None) -> None:
    row(what, f"{figures}: {ratio:.3f}x", verdict(ratio, limit, "x") if limit else "")


Part = Callable[[int], None]  # its argument divides every size
