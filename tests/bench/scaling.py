"""How the time of each command grows with the number of threads, processes, loops, objects, findings and tasks."""

import resource
from pathlib import Path

from measure import HERE, RECORD, UVTRACE, VIEWS, heading, pkg_config, row, run

SIZES = {"threads": 1_000, "processes": 200, "loops": 2_000, "open-loops": 200, "handles": 10_000, "requests": 5_000,
         "findings": 200}
TASK_SIZES = {"timers": 5_000, "promises": 5_000}
GROWTH_LIMIT = 20  # for ten times the size: caches and sorting explain more than 10, and quadratic work gives 100


def processor_seconds(*command: object) -> dict[str, float]:
    """The figures for `run` and `record` include the program's own time."""
    commands = {"run": [UVTRACE, "run", *command], "record": [*RECORD, "--check", "--tasks", *command],
                **{view: [UVTRACE, *words, "trace.uvt"] for view, words in VIEWS.items()}}
    return {name: run(*words, statuses=(0, 1)).cpu for name, words in commands.items()}


def scaling(shrink: int) -> None:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    Path("broken_rules.h").write_text("BREAK_RULES()\n" * (SIZES["findings"] * 10 // shrink))
    run("cc", "-g", "-I.", HERE / "crowds.c", "-o", "crowds", *pkg_config("--cflags", "--libs", "libuv"))
    heading("Milliseconds of processor time at the larger size, and how many times those at the smaller",
            "many", "sizes", "run", "record", *VIEWS, "target")
    for program, sizes in (["./crowds"], SIZES), (["node", HERE / "tasks.js"], TASK_SIZES):
        for scene, full in sizes.items():
            size = max(1, full // shrink)
            small, large = (processor_seconds(*program, scene, count) for count in (size, size * 10))
            growth = {name: large[name] / small[name] for name in large}
            steep = [name for name, times in growth.items() if times > GROWTH_LIMIT]
            row(scene, f"{size:,} and {size * 10:,}", *(f"{large[name] * 1e3:,.0f} ({growth[name]:.0f}x)" for name in large),
                f"at most {GROWTH_LIMIT}x: " + (f"MISSED by {', '.join(steep)}" if steep else "met"))
