"""libuv's own tests, from Debian's source package: every one that is not left out by name must pass under
`uvtrace record --check`, with a recording that follows the diagram and has only the known breaches.
Run it with `tools/dev libuv-suite`.

It runs in a network namespace that has loopback alone. Recordings are kept beside the source."""

import json
import os
import re
import sys
from pathlib import Path

from debian_source import fetch_source, run, start_again_on_loopback
from libuv_breaches import unexpected

sys.path.insert(0, str(Path(__file__).resolve().parent / "e2e"))
from harness import EXTRAS, UVTRACE, call  # noqa: E402

HOME = EXTRAS / "libuv-suite"
RUNNERS = ["uv_run_tests", "uv_run_tests_a"]
TRIES = 2
# These resolve names or address other hosts.
LEFT_OUT = re.compile("^getaddrinfo|^getnameinfo|multicast|^udp_connect|^udp_send_hang_loop|^tcp_connect_timeout"
                      "|^tcp_close_while_connecting|^threadpool_cancel_get")
# These skip themselves on Linux or without a terminal, and fs_copyfile expects a refusal that root never gets.
CANNOT_PASS = {"fs_event_watch_dir_recursive", "poll_close_doesnt_corrupt_stack", "poll_closesocket", "spawn_quoted_path",
               "tty", "fs_copyfile"}


def source():
    return next((path for path in HOME.glob("libuv1-*") if path.is_dir()), None)


def passes(*command: object) -> bool:
    """Some of libuv's tests measure time, and fail now and then on a busy machine, traced or not."""
    return any(call(*command, cwd=source()).returncode == 0 for _ in range(TRIES))


def is_sound(recording: Path) -> bool:
    check = call(UVTRACE, "diagram", recording)
    return check.returncode == 0 and not check.stderr and "cannot trace" not in check.stdout


def run_suite(runner: str) -> bool:
    binary = HOME / "build" / runner
    names = [line.split()[0] for line in run(binary, "--list").splitlines() if not LEFT_OUT.search(line)]
    names = [name for name in names if name not in CANNOT_PASS]
    (HOME / runner).mkdir(exist_ok=True)
    problems = []
    for name in names:
        recording = HOME / runner / f"{name}.uvt"
        if passes(UVTRACE, "record", "--check", "-o", recording, binary, name):
            problems += [] if is_sound(recording) else [f"{name} has an unsound recording"]
            findings = json.loads(call(UVTRACE, "report", "--json", recording).stdout)["findings"]
            problems += [f"{name} differs from libuv_breaches.py in {code}" for code in unexpected(name, findings)]
        elif passes(binary, name):
            problems.append(f"{name} fails only when traced")
        else:
            problems.append(f"{name} fails untraced too, so it shows nothing; mend the set-up, or add it to CANNOT_PASS")
    print(f"{runner}: {len(names) - len(problems)} of {len(names)} tests pass traced", *problems, sep="\n  ", flush=True)
    return bool(names) and not problems


def main():
    if sys.argv[1:] == ["--inside"]:
        os.environ["UV_RUN_AS_ROOT"] = "1"
        run("ip", "link", "set", "lo", "up")
        sys.exit(0 if all([run_suite(runner) for runner in RUNNERS]) else 1)
    if not source():
        fetch_source("libuv1", HOME)
    run("cmake", "-S", source(), "-B", HOME / "build", "-GNinja", "-DLIBUV_BUILD_TESTS=ON",
        "-DCMAKE_BUILD_TYPE=RelWithDebInfo")
    run("ninja", "-C", HOME / "build", *RUNNERS)
    start_again_on_loopback(__file__)


if __name__ == "__main__":
    main()
