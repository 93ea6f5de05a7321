"""What `record` costs a saturated server. The server and its load each get a core, and the recorder shares them.

A shared machine's speed drifts by more than that cost. So a recorded server and a plain one take short turns, each with its
load and its recorder stopped while the other has its turn.
"""

import re
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measure import HERE, RECORD, heading, load, row, verdict

SETTLING_SECONDS, MEASURED_SECONDS, TURNS = 0.1, 0.2, 6


@dataclass
class Service:
    requests_a_second: float
    thread_ns_a_request: float  # processor time of the server's main thread
    recorder_share: float  # of one core


def processor_ns(pid: int, threads: str) -> int:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob(f"{threads}/schedstat"))


def replies(pid: int) -> int:
    """Each is one write."""
    return int(re.findall(r"syscw: (\d+)", Path(f"/proc/{pid}/task/{pid}/io").read_text())[0])


def measure(pid: int, recorder: int | None) -> Service:
    def read_counters() -> tuple[int, int, int, int]:
        return time.monotonic_ns(), replies(pid), processor_ns(pid, str(pid)), processor_ns(recorder, "*") if recorder else 0

    before = read_counters()
    time.sleep(MEASURED_SECONDS)
    wall, requests, thread, recording = (end - start for start, end in zip(before, read_counters()))
    return Service(requests / wall * 1e9, thread / requests, recording / wall)


@contextmanager
def loaded_server(server: list[object], client: str, warm_up: float, is_recorded: bool) -> Iterator[Callable[[], Service]]:
    """Gives a function that lets it have one turn."""
    command = [*([*RECORD, "--"] if is_recorded else []), "sh", "-c", 'echo $$; exec taskset -c 0 "$@"', "sh", *server]
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout
        pid, port = int(process.stdout.readline()), int(process.stdout.readline())
        with subprocess.Popen(["taskset", "-c", "1", *client.format(port=port).split()], stdout=subprocess.DEVNULL) as requester:
            stoppable = [requester, process] if is_recorded else [requester]

            def take_turn(settling: float = SETTLING_SECONDS) -> Service:
                for each in reversed(stoppable):
                    each.send_signal(signal.SIGCONT)
                time.sleep(settling)
                service = measure(pid, process.pid if is_recorded else None)
                for each in stoppable:
                    each.send_signal(signal.SIGSTOP)
                return service

            try:
                take_turn(warm_up)
                yield take_turn
            finally:
                requester.kill()
                process.send_signal(signal.SIGCONT)
        if re.search(r"\blost\b", said := process.communicate()[1]):
            raise SystemExit(f"{command} lost events:\n{said}")


def compare(server: list[object], client: str, warm_up: float, is_recorded_first: bool) -> list[tuple[Service, Service]]:
    """Pairs of a plain turn and a recorded one, from two new servers."""
    with (loaded_server(server, client, warm_up, is_recorded_first) as first,
          loaded_server(server, client, warm_up, not is_recorded_first) as second):
        pairs = [(first(), second()) for _ in range(TURNS)]
    return [(b, a) if is_recorded_first else (a, b) for a, b in pairs]


def loss_of(pairs: list[tuple[Service, Service]]) -> float:
    return statistics.median(100 * (1 - traced.requests_a_second / plain.requests_a_second) for plain, traced in pairs)


def servers(shrink: int) -> None:
    heading("Servers under `record`, with 32 connections", "server", "untraced", "throughput lost", "target",
            "added to its thread", "the recorder")
    for name, server, client, warm_up, count in [
            ("C echo", [load("plain"), "echo"], f"{load('plain')} long-rally {{port}}", SETTLING_SECONDS, 12),
            ("Node HTTP", ["node", HERE.parent / "scripts/server.js"], "wrk -t1 -c32 -d60s http://127.0.0.1:{port}/", 0.8, 24)]:
        groups = [compare(server, client, warm_up, number % 2 == 0) for number in range(max(2, count // shrink))]
        pairs = [pair for group in groups for pair in group]
        loss, error = loss_of(pairs), statistics.stdev(map(loss_of, groups)) / len(groups) ** 0.5
        rate, bare, added, share = map(statistics.median, zip(*(
            (plain.requests_a_second, plain.thread_ns_a_request, traced.thread_ns_a_request - plain.thread_ns_a_request,
             traced.recorder_share) for plain, traced in pairs)))
        row(name, f"{rate:,.0f} requests a second", f"{loss:.1f}% (standard error {error:.1f})",
            verdict(loss, 3, "%"), f"{added:,.0f} ns a request, on {bare:,.0f}", f"{share:.1%} of a core")
