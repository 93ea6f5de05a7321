"""What tools/dev tells a user whose system lacks something."""

import os
import re

from harness import SOURCE, Case, libuv, need


class Setup(Case):
    def refusal(self, **env: str) -> str:
        """What `tools/dev demo` says as it gives up."""
        build = self.dir / "build"
        result = self.check(SOURCE / "tools/dev", "demo", status=1, env={"UVTRACE_BUILD": str(build), **env})
        self.assertEqual(result.stdout, "")
        self.assertFalse((build / "build.ninja").exists())
        return result.stderr

    def command(self, name: str, script: str) -> None:
        (self.dir / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.dir / name).chmod(0o755)

    def test_all_that_is_too_old_is_named_at_once_with_what_to_do(self) -> None:
        self.command("meson", "echo 0.61.2")
        message = self.refusal(PATH=f"{self.dir}:{os.environ['PATH']}", PKG_CONFIG_PATH=f"{libuv('1.34')}/lib/pkgconfig")
        problems = re.findall(r"^  (\S+) ([\d.]+) is too old\. Get ([\d.]+) or later: \w+", message, re.M)
        self.assertEqual([(name, found[:4]) for name, found, _ in problems], [("Meson", "0.61"), ("libuv", "1.34")])
        for _, _, oldest in problems:
            self.assertIn(f"'>= {oldest}", (SOURCE / "meson.build").read_text())
        self.assertIn("Ubuntu 24.04", message)
        self.assertFalse((self.dir / "build").exists())

    def test_without_apt_a_failed_setup_ends_with_the_command_that_the_manual_gives(self) -> None:
        for tool in "bash dirname uname awk sed grep sort cut tail xargs echo".split():
            (self.dir / tool).symlink_to(need(tool))
        manual = (SOURCE / "docs/install.md").read_text().replace("\\\n", "")
        for manager in ("dnf", "pacman"):
            self.command(manager, "exit 1")
            message = self.refusal(PATH=str(self.dir), LC_ALL="C")
            self.assertIn("meson: command not found", message)
            suggested, documented = (re.findall(rf"sudo {manager} .*", text)[0].split() for text in (message, manual))
            self.assertIn("meson", suggested)
            self.assertLessEqual(set(suggested), set(documented))
            (self.dir / manager).unlink()
