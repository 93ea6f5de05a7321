"""What the runs of other projects' tests share: Debian's source packages, and a network of loopback alone."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NoReturn


def run(*words: object, **options: Any) -> str:
    return subprocess.run([str(word) for word in words], check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def fetch_source(package: str, home: Path, release: str = "$(RELEASE)") -> None:
    """Asks the system's own Debian mirror, without changing the system's lists."""
    apt = home / "apt"
    (apt / "lists/partial").mkdir(parents=True, exist_ok=True)
    mirrors = run("apt-get", "indextargets", "--format", f"$(REPO_URI) {release}", "Origin: Debian", "Label: Debian")
    keyring = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    lines = [f"deb-src {keyring} {mirror} main\n" for mirror in sorted(set(mirrors.splitlines()))]
    (apt / "sources.list").write_text("".join(lines))
    options = [f"-oDir::Etc::SourceList={apt}/sources.list", "-oDir::Etc::SourceParts=/dev/null",
               f"-oDir::State::Lists={apt}/lists", f"-oDir::Cache={apt}", "-oAPT::Sandbox::User=root", "-qq"]
    run("apt-get", *options, "update")
    run("apt-get", *options, "source", package, cwd=home)


def start_again_on_loopback(script: str, *arguments: str) -> NoReturn:
    """The script gets "--inside" as its first argument, and must then bring `lo` up."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    os.execvp("unshare", ["unshare", "--net", *as_root, sys.executable, "-B", script, "--inside", *arguments])
