"""Machines that are less kind than the usual one, made inside a namespace of the test's own."""

import os

from harness import UNSHARE, UVTRACE, Case, call, missing, of, program

CLOCK_SOURCE = "/sys/devices/system/clocksource/clocksource0/current_clocksource"


class Machines(Case):
    def after_mounting(self, mount, script, *words):
        """The script gets uvtrace as $0, and runs in the test's directory."""
        if call(*UNSHARE, "mount", *mount, cwd=self.dir).returncode:
            missing("a system that allows mount namespaces")
        return self.check(*UNSHARE, "sh", "-ec", f"mount {' '.join(mount)}; {script}", UVTRACE, *words, cwd=self.dir)

    def test_times_are_right_where_the_kernel_does_not_trust_the_counter(self):
        (self.dir / "source").write_text("hpet\n")
        self.after_mounting(["--bind", "source", CLOCK_SOURCE], '"$0" record -o trace.uvt "$1" stall', program("mistakes"))
        self.assertGreaterEqual(of(self.events(), "callback")[0]["duration_ns"], 150e6)
        self.assertIn("crunch", [frame["function"] for frame in self.report()["findings"][0]["stack"]])

    def test_a_disk_that_fills_up_keeps_what_fitted_and_counts_the_rest(self):
        (self.dir / "small").mkdir()
        result = self.after_mounting(["-t", "tmpfs", "-o", "size=20k", "none", "small"],
                                     '"$0" record -o small/trace.uvt "$1" spin 100000; cp small/trace.uvt .',
                                     program("hardships"))
        self.assertEqual(result.stdout, "spun 100000\n")
        self.assertIn("No space left on device", result.stderr)
        report = self.report()
        self.assertGreater(report["iterations"], 1000)
        self.assertAlmostEqual(report["iterations"] + report["lost"] / 4, 100_000, delta=10)

    def test_where_ptrace_is_denied_a_stall_is_reported_with_the_reason(self):
        unprivileged = ["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"] if os.geteuid() == 0 else []
        self.check(*unprivileged, UVTRACE, "record", "-o", self.recording, program("mistakes"), "private-stall")
        finding, = self.report()["findings"]
        self.assertRegex(finding["message"], r"on_stall .* was computing\. There is no stack: ptrace was denied")
