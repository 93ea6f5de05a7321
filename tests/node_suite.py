"""Node's own tests of timers, ticks, promises, async hooks, options and snapshots, from Debian's source package.
Each that passes untraced must pass under `record` and under `run`. Run it with `tools/dev node-suite [NODE]`.

It runs in a network namespace that has loopback alone."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from debian_source import fetch_source, run, start_again_on_loopback

sys.path.insert(0, str(Path(__file__).resolve().parent / "e2e"))
from harness import EXTRAS, UVTRACE, call  # noqa: E402

HOME = EXTRAS / "node-suite"
RELEASE = "trixie"  # its Node is 20
CHOSEN = re.compile(r"test-(timers|next-tick|promise|microtask|queue-microtask|async-hooks|async-wrap|async-local-storage"
                    r"|unhandled-exception|domain-(nexttick|promise|timer)|worker-(nexttick|exec-?argv|uncaught)|v8-promise|vm-timeout-escape"
                    r"|cli-(node-options|options|eval|bad-options)|options|process-exec-argv|preload|bootstrap|snapshot)")
LEFT_OUT = re.compile("getaddrinfo|getnameinfo|querywrap|dns")  # these resolve names
FEWEST = 200  # that must pass untraced, or the run shows too little
TRIES = 2


def source() -> Path | None:
    return next((path for path in HOME.glob("nodejs-*") if path.is_dir()), None)


def is_chosen(test: Path) -> bool:
    folder = test.parent.name
    return not LEFT_OUT.search(test.name) and (folder == "async-hooks" or (folder == "parallel" and bool(CHOSEN.match(test.name))))


def passes(command: list[object], serial: int) -> bool:
    """Some measure time, and fail now and then on a busy machine. The serial gives each its own scratch directory."""
    try:
        return any(call(*command, cwd=source(), timeout=30, env={"TEST_SERIAL_ID": str(serial)}).returncode == 0
                   for _ in range(TRIES))
    except subprocess.TimeoutExpired:
        return False


def failing_ways(node: str, serial: int, test: Path) -> list[str] | None:
    """None if it fails untraced too."""
    flags = " ".join(re.findall(r"^// Flags: (.*)", test.read_text(), re.M)).split()
    command: list[object] = [node, *flags, test]
    if not passes(command, serial):
        return None
    recording = HOME / f"{test.stem}.uvt"
    ways = [way for way in ("record", "run") if not passes([UVTRACE, way, "-o", recording, "--", *command], serial)]
    recording.unlink(missing_ok=True)
    return ways


def run_suite(root: Path, node: str) -> bool:
    tests = sorted(test for test in root.glob("test/*/test-*js") if is_chosen(test))
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(failing_ways, [node] * len(tests), range(len(tests)), tests))
    problems = [f"{test.name} fails under {' and '.join(ways)}" for test, ways in zip(tests, results) if ways]
    usable = sum(ways is not None for ways in results)
    print(f"{usable} of {len(tests)} tests pass untraced, and {usable - len(problems)} of those under both record and run",
          *problems, sep="\n  ")
    return usable >= FEWEST and not problems


def main() -> None:
    root = source()
    if root and sys.argv[1:2] == ["--inside"]:
        run("ip", "link", "set", "lo", "up")
        sys.exit(0 if run_suite(root, sys.argv[2] if sys.argv[2:] else "node") else 1)
    if not root:
        fetch_source("nodejs", HOME, RELEASE)
    start_again_on_loopback(__file__, *sys.argv[1:])


if __name__ == "__main__":
    main()
