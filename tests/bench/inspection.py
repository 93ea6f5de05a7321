"""What `inspect` takes on many handles, and what it costs a saturated server."""

import re
import statistics
import subprocess
from pathlib import Path

from measure import BUILD, UVTRACE, best, heading, load, row, run, verdict
from servers import processor_ns


def many_handles(count: int) -> None:
    with subprocess.Popen([BUILD / "tests/inspected", "many", str(count)], stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        timing = best({"inspect": [UVTRACE, "inspect", "--json", "--for", "0", process.pid]}, 3)["inspect"]
        process.kill()
    row(f"{count:,} handles, with `--json --for 0`", f"{timing.wall:.2f} s, {timing.cpu:.2f} s of it on a core",
        verdict(timing.wall, 1, " s") if count <= 100_000 else "")


def rally(pid: int, port: int, is_inspected: bool) -> tuple[float, float]:
    """One second of load. Returns the requests a second, and the server's processor time for each."""
    words = ["taskset", "-c", "1", UVTRACE, "inspect", str(pid)] if is_inspected else ["true"]
    before = processor_ns(pid, str(pid))
    with subprocess.Popen(words, stdout=subprocess.DEVNULL):
        run("taskset", "-c", "1", load("plain"), "rally", port, output="client.txt")
    requests, rate = re.findall(r"(\d+) requests in.*Requests/sec: +([\d.]+)", Path("client.txt").read_text(), re.DOTALL)[0]
    return float(rate), (processor_ns(pid, str(pid)) - before) / int(requests)


def busy_server(pairs: int) -> None:
    """The inspector shares a core with the load. Which run of a pair comes first alternates."""
    with subprocess.Popen(["taskset", "-c", "0", load("plain"), "echo"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout
        port = int(server.stdout.readline())
        runs = [{is_inspected: rally(server.pid, port, is_inspected) for is_inspected in (number % 2 == 0, number % 2 == 1)}
                for number in range(pairs)]
        server.kill()
    low, loss, high = statistics.quantiles(100 * (1 - pair[True][0] / pair[False][0]) for pair in runs)
    row("throughput that an echo server loses", f"{loss:.1f}% (middle half: {low:.1f} to {high:.1f})", verdict(loss, 1, "%"))
    low, added, high = statistics.quantiles(100 * (pair[True][1] / pair[False][1] - 1) for pair in runs)
    row("processor time added to each of its requests", f"{added:.1f}% (middle half: {low:.1f} to {high:.1f})", "")


def inspect(shrink: int) -> None:
    heading("`inspect`")
    for count in (100_000, 1_000_000):
        many_handles(count // shrink)
    busy_server(max(2, 31 // shrink))
