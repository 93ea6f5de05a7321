"""Functions, lines and stacks, and whose code they are."""

import shutil
from typing import Any

from harness import NO_STALLS, PROGRAMS, Case, marked_line, need, of, pkg_config


def line_of(mark: str) -> int:
    return marked_line("stacks.cc", mark)


def users_frames(finding: dict[str, Any]) -> list[dict[str, Any]]:
    return [frame for frame in finding["stack"] if (frame["file"] or "").endswith("/stacks.cc")]


class Stacks(Case):
    def stalls(self, scene: str, *flags: str) -> list[dict[str, Any]]:
        self.record(self.compile("stacks.cc", f"-I{PROGRAMS}/vendor", *flags, *pkg_config("--cflags", "--libs", "libuv"),
                                 compiler=need("c++")), scene)
        return [finding for finding in self.report()["findings"] if finding["code"] == "stall"]

    def test_inlined_lambdas_and_wrappers_have_their_own_names_and_the_users_lines(self) -> None:
        for flags in (["-O2"], ["-O2", "-flto"]):
            self.check_lambdas(self.stalls("lambdas", *flags))

    def check_lambdas(self, stalls: list[dict[str, Any]]) -> None:
        self.assertEqual([(e["function"], e["line"]) for e in of(self.events(), "call", function="uv_timer_start")],
                         [("uv_timer_start", line_of("first")), ("uv_timer_start", line_of("second"))])
        lambdas = {stall["function"]: stall["line"] for stall in stalls}
        self.assertCountEqual(lambdas.values(), [line_of("first"), line_of("second")])
        for name in lambdas:
            self.assertRegex(name, r"\Amain::\{lambda[^}]+\}::operator\(\)\Z")
        files = {frame["function"]: frame["file"] for frame in stalls[0]["stack"]}
        self.assertRegex(files["std::__invoke_impl"], "/invoke.h$")
        self.assertRegex(files["std::this_thread::sleep_for"], "/include/c\\+\\+/")

    def test_a_thread_that_cannot_be_stopped_is_unwound_through_frame_pointers(self) -> None:
        for level in ("-O0", "-O2"):
            stall, = self.stalls("read", level, "-fno-omit-frame-pointer")
            self.assertEqual([(frame["function"], frame["line"]) for frame in users_frames(stall)[:-1]],
                             [("read_from_silent_peer", line_of("read")), ("on_reading_timer", line_of("reads"))])
            self.assertEqual(users_frames(stall)[-1]["function"], "main")

    def test_a_call_that_clang_has_merged_from_two_lines_has_its_functions_line(self) -> None:
        (self.dir / "merged.c").write_text("""#include <uv.h>
            int main(int argc, char **argv) {
              uv_loop_t *loop = uv_default_loop();
              if (argc > 1) uv_run(loop, UV_RUN_ONCE);
              else uv_run(loop, UV_RUN_NOWAIT);
              return 0; }""")
        built = self.compile(self.dir / "merged.c", "-O2", *pkg_config("--cflags", "--libs", "libuv"), compiler=need("clang"))
        run, = of(self.trace(built), "run")
        self.assertEqual((run["line"], run.get("line_inferred")), (2, True))

    def test_of_two_slow_lines_the_slower_is_named(self) -> None:
        stall, = self.stalls("sleep", "-O0")
        self.assertEqual(stall["line"], line_of("long"))


class Owners(Case):
    def test_no_folder_name_turns_an_error_into_a_note(self) -> None:
        built = self.compile("mistakes.c", *pkg_config("--cflags", "--libs", "libuv"))
        self.check("strip", "-g", built, "-o", self.dir / "without-lines")
        for folder in ("libuvtrace-lab", "libuv.so-test", "libc.so.old", "vendor"):
            (self.dir / folder).mkdir()
            for binary in (built, self.dir / "without-lines"):
                self.record(*NO_STALLS, shutil.copy(binary, self.dir / folder), "nested-run")
                self.assertEqual(self.report()["findings"][0]["severity"], "error", folder)
