"""What `record` costs a saturated server. The server and its load each get a core, and the recorder shares them."""

import re
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from measure import HERE, RECORD, heading, load, row, run, verdict


@dataclass
class Service:
    requests_a_second: float
    thread_ns_a_request: float  # processor time of the server's main thread
    recorder_share: float  # of one core


def processor_ns(pid: int, threads: str) -> int:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob(f"{threads}/schedstat"))


def serve(server: list[object], client: str, warms_up: bool, is_recorded: bool) -> Service:
    command = [*([*RECORD, "--"] if is_recorded else []), "sh", "-c", 'echo $$; exec taskset -c 0 "$@"', "sh", *server]
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout
        pid, port = int(process.stdout.readline()), int(process.stdout.readline())
        words = ["taskset", "-c", "1", *client.format(port=port).split()]

        def read_clocks() -> tuple[int, int, int]:
            return time.monotonic_ns(), processor_ns(pid, str(pid)), processor_ns(process.pid, "*") if is_recorded else 0

        if warms_up:
            run(*words)
        before = read_clocks()
        run(*words, output="client.txt")
        wall, thread, recorder = (end - start for start, end in zip(before, read_clocks()))
        if re.search(r"\blost\b", said := process.communicate()[1]):
            raise SystemExit(f"{command} lost events:\n{said}")
    requests, rate = re.findall(r"(\d+) requests in.*Requests/sec: +([\d.]+)", Path("client.txt").read_text(), re.DOTALL)[0]
    return Service(float(rate), thread / int(requests), recorder / wall)


def servers(shrink: int) -> None:
    """A lucky run would make the best of these misleading, so each figure is the median of pairs of runs."""
    heading("Servers under `record`, with 32 connections", "server", "untraced", "throughput lost", "target",
            "added to its thread", "the recorder")
    for name, server, client, warms_up, count in [
            ("C echo", [load("plain"), "echo"], f"{load('plain')} rally {{port}}", False, 21),
            ("Node HTTP", ["node", HERE.parent / "scripts/server.js"], "wrk -t1 -c32 -d1s http://127.0.0.1:{port}/", True, 15)]:
        pairs = [(serve(server, client, warms_up, False), serve(server, client, warms_up, True))
                 for _ in range(max(2, count // shrink))]
        low, loss, high = statistics.quantiles(100 * (1 - traced.requests_a_second / plain.requests_a_second)
                                               for plain, traced in pairs)
        rate, bare, added, share = map(statistics.median, zip(*(
            (plain.requests_a_second, plain.thread_ns_a_request, traced.thread_ns_a_request - plain.thread_ns_a_request,
             traced.recorder_share) for plain, traced in pairs)))
        row(name, f"{rate:,.0f} requests a second", f"{loss:.1f}% (middle half: {low:.1f} to {high:.1f})",
            verdict(loss, 3, "%"), f"{added:,.0f} ns a request, on {bare:,.0f}", f"{share:.1%} of a core")
