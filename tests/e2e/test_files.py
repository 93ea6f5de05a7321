"""-o destroys nothing, and a recording leaves its disk a reserve."""

import json
import os
import shutil
import subprocess

from harness import NO_STALLS, SOURCE, UNSHARE, UVTRACE, Case, call, missing, of, pkg_config

DISK = 1 << 20
RESERVE = DISK // 10
ROUNDS = 400_000


class Outputs(Case):
    def test_a_file_that_is_not_a_recording_is_refused_before_anything_runs(self) -> None:
        source, server = self.dir / "mine.c", self.dir / "server"
        shutil.copy(SOURCE / "tools/examples/hello.c", source)
        server.write_text("#!/bin/sh\ntouch ran\n")
        server.chmod(0o755)
        (self.dir / "link").symlink_to(source)
        (self.dir / "loose").symlink_to("nowhere")
        before = (source.read_bytes(), server.read_bytes(), sorted(os.listdir(self.dir)))
        for command in ("run", "record"):
            for output, target in [(source, source), (server, server), ("link", server), ("loose", server),
                                   ("/dev/zero", server), ("/proc/self/comm", server)]:
                # With this compiler, a check that came after compiling would give another message.
                self.assertRefused([command, "-o", output, target], "--force", cwd=self.dir, env={"CC": "false"})
        self.assertEqual((source.read_bytes(), server.read_bytes(), sorted(os.listdir(self.dir))), before)

    def test_an_empty_file_a_recording_and_with_force_any_file_is_replaced(self) -> None:
        old = (SOURCE / "tests/data/version-1.uvt").read_bytes()
        for command in ("run", "record"):
            for contents, options in [(b"", []), (old, []), (old[:20], []), (b"notes", ["--force"])]:
                self.recording.write_bytes(contents)
                self.uvtrace(command, *options, "-o", self.recording, "hello")
                self.assertEqual(self.report()["command"], "hello")

    def test_the_programs_own_stream_is_refused_even_with_force(self) -> None:
        log = self.dir / "log"
        for command in ("run", "record"):
            for stream, output in [("stdout", "/dev/stdout"), ("stdout", log), ("stdin", log), ("stderr", "/dev/fd/2")]:
                log.write_text("old\n")
                with log.open("a+") as file:
                    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: file}
                    result = call(UVTRACE, command, "--force", "-o", output, "hello", capture_output=False, **streams)
                self.assertEqual(result.returncode, 2)
                self.assertRegex(log.read_text() + (result.stderr or ""), r"\Aold\nuvtrace: .*the program's standard \w+\n\Z")
            self.assertRefused([command, "-o", "/dev/stdout", "hello"], "the program's standard output")

    def test_a_pipe_of_its_own_and_dev_null_are_taken(self) -> None:
        for command in ("run", "record"):
            self.uvtrace(command, "-o", "/dev/null", "hello")
            self.check("sh", "-c", '"$0" "$1" -o /dev/fd/3 hello 3>&1 >/dev/null | cat >"$2"', UVTRACE, command, self.recording)
            self.assertIn("does not say where it ends", self.uvtrace("show", self.recording).stderr)
            self.assertEqual(self.report()["command"], "hello")

    def test_an_export_replaces_only_an_export(self) -> None:
        self.record("hello")
        for name, contents in [("index.html", "<title>mine</title>"), ("package.json", '{"name":"uvtrace"}')]:
            (self.dir / name).write_text(contents)
            self.assertRefused(["export", "-o", self.dir / name, self.recording], "--force")
            self.assertEqual((self.dir / name).read_text(), contents)
            self.uvtrace("export", "--force", "-o", self.dir / name, self.recording)
            self.uvtrace("export", "-o", self.dir / name, self.recording)


class Reserve(Case):
    def on_small_disk(self, script: str) -> subprocess.CompletedProcess[str]:
        """The script gets uvtrace as $0 and the load as $1. `watch` notes the free bytes until `done` exists."""
        (self.dir / "small").mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK}", "none", "small"]
        if call(*UNSHARE, *mount, cwd=self.dir).returncode:
            missing("a system that allows mount namespaces")
        load = self.compile("../bench/loads.c", "-O2", *pkg_config("--libs", "libuv"))
        watch = "(until [ -e done ]; do stat -f -c '%a %S' small; sleep 0.02; done >free) & trap 'touch done; wait' EXIT"
        result = self.check(*UNSHARE, "sh", "-ec", f"{' '.join(mount)}; {watch}; {script}", UVTRACE, load, cwd=self.dir)
        samples = [line.split() for line in (self.dir / "free").read_text().splitlines()]
        self.assertGreaterEqual(min(int(blocks) * int(size) for blocks, size in samples), RESERVE)
        return result

    def check_newest_part_is_kept(self, command: str) -> None:
        result = self.on_small_disk(f'"$0" {command} {" ".join(NO_STALLS)} -o small/trace.uvt "$1" rounds {ROUNDS}; '
                                    "ls -A small >listing; cp small/trace.uvt .")
        self.assertEqual(result.stderr.count("nearly full, so from now on small/trace.uvt keeps only the end"), 1)
        self.assertEqual((self.dir / "listing").read_text(), "trace.uvt\n")
        report = self.report()
        self.assertEqual(report["lost"], 0)
        self.assertTrue(1000 < report["callbacks"] < 4 * ROUNDS)
        last = of(self.events("--object", f"timer#{ROUNDS + 1}"), "callback")
        self.assertEqual([event["function"] for event in last], ["free_handle"])

    def test_record_keeps_the_newest_part_and_says_so(self) -> None:
        self.check_newest_part_is_kept("record")

    def test_run_keeps_the_newest_part_in_its_file(self) -> None:
        self.check_newest_part_is_kept("run")

    def test_keep_last_gives_way_to_a_smaller_disk(self) -> None:
        self.check_newest_part_is_kept("record --keep-last 1G")

    def test_run_waits_for_a_stuck_reader_and_does_not_fill_the_disk(self) -> None:
        reader = "(until grep -q 'waits for the trace' errors; do [ ! -e ended ]; sleep 0.05; done; head -n 1)"
        result = self.on_small_disk(f': >errors; TMPDIR=small "$0" run --json -- sh -c \'"$0" rounds {ROUNDS}; sleep 2; '
                                    f'touch ended\' "$1" 2>errors | {reader}')
        self.assertIn("event", json.loads(result.stdout))
