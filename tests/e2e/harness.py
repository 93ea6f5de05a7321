"""What the end-to-end tests share. Run a test file through this one, which speaks TAP."""

import functools
import importlib
import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UVTRACE_BUILD", SOURCE / "build"))
EXTRAS = Path(os.environ.get("UVTRACE_EXTRAS", SOURCE / "build-extras"))
UVTRACE = str(BUILD / "tools/uvtrace")
PROGRAMS = SOURCE / "tests/programs"
COMPILER = os.environ.get("UVTRACE_CC", "cc")  # the one whose sanitizers are in the build
SANITIZE = os.environ.get("UVTRACE_SANITIZE", "none")
SANITIZE_FLAGS = [] if SANITIZE == "none" else [f"-fsanitize={SANITIZE}"]
VERSIONS = ["1.44.2", "1.46.0", "1.48.0", "1.51.0", "1.52.1"]
PHASES = ["timers", "pending", "idle", "prepare", "poll", "check", "closing"]
UNSHARE = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
TIMEOUT = 240
# For programs that are meant to have no stall: on a busy machine, any callback can lose its core for 50 ms.
NO_STALLS = ["--stall", "60s"]


def missing(what):
    """Skips the test. Where everything is meant to be there, main() counts any skip as a failure."""
    raise unittest.SkipTest(f"needs {what}")


def need(path):
    found = shutil.which(str(path)) or (Path(path).is_absolute() and Path(path).exists() and path)
    return str(found or missing(f"{Path(path).name} (tools/dev extras gets it)"))


def libuv(version):
    return need(EXTRAS / f"libuv-{version}")


def program(name):
    return str(BUILD / "tests" / name)


def call(*words, **options):
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": TIMEOUT, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options["env"] = {**os.environ, **options.get("env", {})}
    return subprocess.run([str(word) for word in words], check=False, **options)


@functools.cache
def pkg_config(*words):
    return shlex.split(call("pkg-config", *words, env={"PKG_CONFIG_PATH": f"{BUILD}/meson-uninstalled"}).stdout)


def marked_line(source, mark):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* @{mark} */" in line)


def of(events, event, **keys):
    return [e for e in events if e["event"] == event and all(e.get(k) == v for k, v in keys.items())]


def texts(events, **keys):
    return [e["text"] for e in of(events, "output", **keys)]


def warnings(report):
    return [finding for finding in report["findings"] if finding["severity"] != "note"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("gave up waiting")
        time.sleep(0.02)
    return result


class Case(unittest.TestCase):
    maxDiff = 4000

    def setUp(self):
        # Every test's files have a space and an accent in their path.
        self.dir = Path(tempfile.mkdtemp(prefix="uvtrace café "))
        self.addCleanup(shutil.rmtree, self.dir)
        self.recording = self.dir / "trace.uvt"

    def check(self, *words, status=0, **options):
        result = call(*words, **options)
        self.assertEqual(result.returncode, status, f"{words}\n{result.stdout[-1500:]}\n{result.stderr[-3000:]}")
        return result

    def uvtrace(self, *words, **options):
        return self.check(UVTRACE, *words, **options)

    def record(self, *words, to=None, **options):
        return self.uvtrace("record", "-o", to or self.recording, *words, **options)

    def events(self, *options, path=None):
        lines = self.uvtrace("show", "--json", *options, path or self.recording).stdout
        return [json.loads(line) for line in lines.split("\n") if line]

    def trace(self, *words, **options):
        self.record(*words, **options)
        return self.events()

    def show(self, *options):
        return self.uvtrace("show", *options, self.recording).stdout

    def report(self):
        return json.loads(self.uvtrace("report", "--json", self.recording).stdout)

    def compile(self, source, *flags, name="program", compiler=None):
        path = self.dir / name
        self.check(compiler or "cc", "-g", "-D_GNU_SOURCE", PROGRAMS / source, "-o", path, *flags)
        return path

    def start(self, *words, **options):
        """Starts a process in a group of its own, which is ended with the test."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        process = subprocess.Popen([str(word) for word in words], text=True, start_new_session=True, **options)
        self.addCleanup(self.end, process)
        return process

    def screen(self, stream, *words, **options):
        """What uvtrace writes when `stream`, "stdout" or "stderr", is a terminal."""
        master, slave = pty.openpty()
        self.start(UVTRACE, *words, **{stream: slave}, **options).communicate()
        os.close(slave)
        with open(master, "rb", buffering=0) as screen:
            return screen.read(1 << 16)

    @staticmethod
    def end(process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        with process:
            pass

    def assertRefused(self, words, pattern, status=2, **options):
        result = self.uvtrace(*words, status=status, **options)
        self.assertRegex(result.stderr, rf"\Auvtrace: [^\n]*{pattern}[^\n]*\n\Z")
        return result


def each_test(suite):
    for item in suite:
        yield from each_test(item) if isinstance(item, unittest.TestSuite) else [item]


def main(module: str, *names: str) -> int:
    """Runs the module's tests whose ids contain one of the names, or all. Returns the status to exit with."""
    tests = list(each_test(unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(module))))
    for name in names or [""]:
        if not any(name in test.id() for test in tests):
            sys.exit(f"{module} has no test named '{name}'")
    tests = [test for test in tests if not names or any(name in test.id() for name in names)]
    print(f"1..{len(tests)}", flush=True)
    failures = 0
    for number, test in enumerate(tests, 1):
        result = test.run(unittest.TestResult())
        problems = result.errors + result.failures
        if result.skipped and os.environ.get("UVTRACE_NO_SKIPS"):
            problems += [(test, f"skipped, although UVTRACE_NO_SKIPS is set: {result.skipped[0][1]}")]
        skip = f" # SKIP {result.skipped[0][1]}" if result.skipped and not problems else ""
        print(f"{'not ok' if problems else 'ok'} {number} {test.id().split('.')[-1]}{skip}", flush=True)
        for case, text in problems:
            print(case, text, sep="\n", file=sys.stderr, flush=True)
        failures += bool(problems)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else "usage: harness.py test_FILE [PART_OF_A_NAME...]")
