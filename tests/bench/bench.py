"""Measures uvtrace against its targets, and prints Markdown tables. Run it with `tools/dev bench`."""

import argparse
import os
import tempfile

import costs
import inspection
import loops
import scaling
import servers
from measure import Part

PARTS: dict[str, Part] = {"rounds": loops.rounds, "idle": loops.idle, "servers": servers.servers, "heap": costs.heap,
                          "tasks": costs.tasks, "start": costs.start, "memory": costs.memory, "scaling": scaling.scaling,
                          "inspect": inspection.inspect}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="divide the sizes by N, to try the benchmark itself")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"no part is called {unknown[0]}; there are {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory(prefix="uvtrace-bench-") as directory:
        os.chdir(directory)
        os.symlink(os.devnull, "null.json")
        for name in options.parts or PARTS:
            PARTS[name](options.shrink)


if __name__ == "__main__":
    main()
