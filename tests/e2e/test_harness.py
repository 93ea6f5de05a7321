"""The tests are able to fail."""

import re
import subprocess
import sys

from harness import SOURCE, Case

SAMPLE = """
import unittest
class Sample(unittest.TestCase):
    def test_passes(self): pass
    def test_fails(self): self.fail()
    def test_skips(self): self.skipTest("not here")
"""


class Harness(Case):
    def run_sample(self, name: str, status: int, no_skips: str = "") -> subprocess.CompletedProcess[str]:
        (self.dir / "test_sample.py").write_text(SAMPLE)
        return self.check(sys.executable, "-B", SOURCE / "tests/e2e/harness.py", "test_sample", name, status=status,
                          env={"PYTHONPATH": str(self.dir), "UVTRACE_NO_SKIPS": no_skips})

    def test_the_status_tells_a_pass_from_a_failure_and_from_a_mistyped_name(self) -> None:
        self.assertIn("\nok 1", self.run_sample("passes", 0).stdout)
        self.assertIn("not ok 1", self.run_sample("fails", 1).stdout)
        self.assertIn("no test named 'pases'", self.run_sample("pases", 1).stderr)

    def test_no_skip_gets_round_the_ban_on_skips(self) -> None:
        self.assertIn("# SKIP not here", self.run_sample("skips", 0).stdout)
        self.assertIn("not ok 1", self.run_sample("skips", 1, no_skips="1").stdout)

    def test_meson_runs_every_test_file(self) -> None:
        listed = set(re.findall(r"'(\w+)'", (SOURCE / "tests/meson.build").read_text()))
        files = {path.stem.removeprefix("test_") for path in (SOURCE / "tests/e2e").glob("test_*.py")}
        self.assertEqual(files - listed, set())
