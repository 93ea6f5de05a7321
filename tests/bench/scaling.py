"""How the time of each command grows with the number of threads, processes, loops, objects, findings and tasks."""

import resource
import subprocess
from pathlib import Path

from measure import HERE, RECORD, UVTRACE, VIEWS, heading, pkg_config, row, run

SIZES = {"threads": 1_000, "live-threads": 80, "processes": 200, "loops": 2_000, "open-loops": 200, "handles": 10_000,
         "requests": 5_000, "findings": 200}
CAN_STAY = {"live-threads", "open-loops", "handles", "requests"}
COLUMNS = ["run", "record", *VIEWS, "inspect"]
TASK_SIZES = {"timers": 5_000, "promises": 5_000}
GROWTH_LIMIT = 20  # for ten times the size: caches and sorting explain more than 10, and quadratic work gives 100


def inspection_seconds(command: list[object]) -> float:
    with subprocess.Popen([*map(str, command), "stay"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline() == b"ready\n"
            return run(UVTRACE, "inspect", "--all", "--for", "100ms", process.pid).cpu
        finally:
            process.kill()


def processor_seconds(program: list[object], scene: str, size: int) -> dict[str, float]:
    """The figures for `run` and `record` include the program's own time."""
    command = [*program, scene, size]
    commands = {"run": [UVTRACE, "run", *command], "record": [*RECORD, "--check", "--tasks", *command],
                **{view: [UVTRACE, *words, "trace.uvt"] for view, words in VIEWS.items()}}
    seconds = {name: run(*words).cpu for name, words in commands.items()}
    return seconds | ({"inspect": inspection_seconds(command)} if scene in CAN_STAY else {})


def scaling(shrink: int) -> None:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    Path("broken_rules.h").write_text("BREAK_RULES()\n" * (SIZES["findings"] * 10 // shrink))
    run("cc", "-g", "-I.", HERE / "crowds.c", "-o", "crowds", *pkg_config("--cflags", "--libs", "libuv"))
    heading("Milliseconds of processor time at the larger size, and how many times those at the smaller",
            "many", "sizes", *COLUMNS, "target")
    for program, sizes in (["./crowds"], SIZES), (["node", HERE / "tasks.js"], TASK_SIZES):
        for scene, full in sizes.items():
            size = max(1, full // shrink)
            small, large = (processor_seconds(program, scene, count) for count in (size, size * 10))
            growth = {name: large[name] / small[name] for name in large}
            steep = [name for name, times in growth.items() if times > GROWTH_LIMIT]
            row(scene, f"{size:,} and {size * 10:,}",
                *(f"{large[name] * 1e3:,.0f} ({growth[name]:.0f}x)" if name in large else "" for name in COLUMNS),
                f"at most {GROWTH_LIMIT}x: " + (f"MISSED by {', '.join(steep)}" if steep else "met"))
