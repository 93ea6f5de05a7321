"""However a libuv gets into a process, it is traced, or runs untouched and uvtrace says why."""

import platform
import re
import sys
from pathlib import Path
from typing import Any

from harness import BUILD, COMPILER, SANITIZE_FLAGS, SOURCE, Case, libuv, missing, of, pkg_config

TOO_OLD = "older than 1.44.2"
EXAMPLE = SOURCE / "tools/examples/timer-order.c"


def shared() -> list[str]:
    return pkg_config("--cflags", "--libs", "libuv")


def static(version: str = "1.51.0") -> list[str]:
    """Unlike the system's, these archives can be linked into a shared library."""
    if platform.machine() != "x86_64":
        missing("x86-64")
    return [f"-I{libuv(version)}/include", f"{libuv(version)}/lib/libuv.a"]


def linked() -> list[str]:
    return [*SANITIZE_FLAGS, *pkg_config("--cflags", "--libs", "uvtrace"), f"-Wl,-rpath,{BUILD}/src"]


class Attaching(Case):
    def plugin(self, callback: str, *flags: str) -> Path:
        return self.compile("plugin.c", "-shared", "-fPIC", f"-DCALLBACK={callback}", *flags, name=f"{callback}.so")

    def host(self) -> Path:
        return self.compile("plugin_host.c", name="host")

    def unchanged(self, *words: object, **options: Any) -> list[dict[str, Any]]:
        """Records a program, which must print what it prints untraced."""
        self.assertEqual(self.record(*words, **options).stdout, self.check(*words, **options).stdout)
        return self.events()

    def assertTraced(self, events: list[dict[str, Any]], *callbacks: str) -> None:
        self.assertEqual([e["function"] for e in of(events, "callback", kind="timer")], list(callbacks))
        self.assertEqual(len(of(events, "call", function="uv_timer_start")), len(callbacks))
        self.assertGreaterEqual(len(of(events, "poll")), len(callbacks))

    def assertLeftAlone(self, events: list[dict[str, Any]], why: str) -> None:
        self.assertEqual(of(events, "call") + of(events, "callback"), [])
        notice, = of(events, "notice")
        self.assertRegex(notice["text"], f"^cannot trace the libuv .*{why}")

    def test_an_old_shared_libuv_runs_untouched(self) -> None:
        old = {"LD_LIBRARY_PATH": f"{libuv('1.34')}/lib"}
        self.assertLeftAlone(self.unchanged(self.compile(EXAMPLE, *shared()), env=old), rf"1\.34\.\d is {TOO_OLD}")

    def test_so_does_an_old_one_that_is_built_in_with_or_without_uv_version(self) -> None:
        for flags in ([], ["-Wl,-u,uv_version"]):
            binary = self.compile(EXAMPLE, *flags, *static("1.34"))
            self.assertLeftAlone(self.unchanged(binary), TOO_OLD)

    def test_so_does_an_old_one_under_the_linked_library(self) -> None:
        old = {"LD_LIBRARY_PATH": f"{libuv('1.34')}/lib"}
        host = self.compile("plugin_host.c", "-DLINKED", *linked(), compiler=COMPILER)
        plugin = self.plugin("alpha", *shared())
        result = self.check(host, plugin, env=old)
        self.assertRegex(result.stdout, r"\Aalpha on 122\w\w\nuv_run is global\n\Z")
        self.assertRegex(result.stderr, rf"\Auvtrace: [^\n]*{TOO_OLD}[^\n]*\n\Z")
        self.assertLeftAlone(self.unchanged(host, plugin, env=old), TOO_OLD)

    def test_so_does_a_fork_inside_a_library(self) -> None:
        plugin = self.plugin("alpha", "-DFORKED_VERSION=0x20000", *static())
        self.assertLeftAlone(self.unchanged(self.host(), plugin), "built into alpha.so: version 2.0.0")

    def test_calls_through_dlsym_are_traced(self) -> None:
        events = self.unchanged(sys.executable, SOURCE / "tests/scripts/foreign_calls.py", "libuv.so.1")
        self.assertEqual([e["function"] for e in of(events, "call")],
                         ["uv_default_loop", "uv_timer_init", "uv_timer_start", "uv_run"])
        self.assertEqual([e["phase"] for e in of(events, "callback")], ["timers"])

    def test_a_library_that_binds_deeply_is_traced(self) -> None:
        self.assertTraced(self.unchanged(self.host(), "deep", self.plugin("alpha", *shared())), "alpha")

    def test_calls_from_a_constructor_are_traced(self) -> None:
        for flags in (shared(), static()):
            plugin = self.plugin("alpha", "-DAT_LOAD", "-Wl,-z,now", *flags)
            self.assertTraced(self.unchanged(self.host(), plugin), "alpha", "alpha")

    def test_a_libuv_built_into_a_library_is_traced_whether_or_not_it_is_exported(self) -> None:
        for flags in (["-Wl,-Bsymbolic"], ["-Wl,--exclude-libs,ALL"]):
            self.assertTraced(self.unchanged(self.host(), "deep", self.plugin("alpha", *flags, *static())), "alpha")

    def test_if_it_is_hidden_and_stripped_uvtrace_says_so(self) -> None:
        plugin = self.plugin("alpha", "-s", "-Wl,--exclude-libs,ALL", *static())
        self.assertLeftAlone(self.unchanged(self.host(), plugin), "built into alpha.so: its symbols are stripped")

    def test_each_of_two_copies_keeps_its_own_callers(self) -> None:
        plugins = [self.plugin("alpha", *shared()), self.plugin("beta", *static("1.34")), self.plugin("omega", *static())]
        events = self.unchanged(self.host(), "keep", *plugins, plugins[0])
        self.assertTraced(events, "alpha", "alpha")
        self.assertRegex("\n".join(e["text"] for e in of(events, "notice")),
                         f"beta.so: .*{TOO_OLD}.*\n.*omega.so: it is a second copy")
        copies = [f"{libuv(version)}/lib/libuv.so.1" for version in ("1.52.1", "1.46.0")]
        events = self.unchanged(sys.executable, SOURCE / "tests/scripts/foreign_calls.py", *copies)
        self.assertEqual((len(of(events, "callback")), len(of(events, "notice"))), (1, 1))

    def test_after_dlclose_the_next_library_has_its_own_names(self) -> None:
        plugins = [self.plugin(name, *shared()) for name in ("alpha", "omega")]
        names = ["alpha", "omega", "alpha"]
        self.assertTraced(self.unchanged(self.host(), *plugins, plugins[0]), *names)  # libuv is unloaded too
        host = self.compile("plugin_host.c", "-DLINKED", *linked(), compiler=COMPILER)
        self.assertEqual(re.findall(r"timers +(\w+) \(", self.check(host, *plugins, plugins[0]).stdout), names)
        printed = self.record(host, *plugins, plugins[0]).stdout
        self.assertEqual(re.findall(r"timers +(\w+) \(", printed), names)
        self.assertTraced(self.events(), *names)

    def test_a_program_built_for_gprof_is_traced(self) -> None:
        binary = self.compile(EXAMPLE, "-pg", *shared())
        self.assertGreater(len(of(self.unchanged(binary, cwd=self.dir), "callback")), 1)
        host = self.compile("plugin_host.c", "-pg", name="host")
        self.assertTraced(self.unchanged(host, self.plugin("alpha", *shared()), cwd=self.dir), "alpha")
        self.assertTrue((self.dir / "gmon.out").exists())

    def test_a_libuv_that_a_library_has_used_before_uvtrace_starts_is_traced_from_then_on(self) -> None:
        plugin = self.plugin("alpha", "-DAT_LOAD", *shared())
        events = self.unchanged(self.compile("plugin_host.c", "-Wl,--no-as-needed", plugin), plugin)
        self.assertTraced(events, "alpha")
        self.assertIn("before uvtrace had started", of(events, "notice")[0]["text"])
