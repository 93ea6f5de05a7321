"""The library as an experiment meets it, and a libuv that is built in."""

import json
import re

from harness import BUILD, COMPILER, SANITIZE_FLAGS, SOURCE, Case, call, missing, need, of, pkg_config


def is_x86_64_release_build() -> bool:
    is_x86_64 = "X86-64" in call("readelf", "-h", BUILD / "src/libuvtrace.so").stdout
    options = {o["name"]: o["value"] for o in json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())}
    is_instrumented = SANITIZE_FLAGS or options["b_coverage"]
    return is_x86_64 and options["optimization"] in ("2", "3", "s") and not is_instrumented


class Linking(Case):
    def experiment(self, *before, source="experiment.c"):
        flags = [*SANITIZE_FLAGS, *before, *pkg_config("--cflags", "--libs", "uvtrace"), f"-Wl,-rpath,{BUILD}/src"]
        return self.compile(source, *flags, compiler=COMPILER)

    def test_an_experiment_prints_its_own_trace_in_order(self):
        self.assertRegex(self.check(self.experiment()).stdout,
                         r"(?s)\Alibuv .*uv_timer_start +alarm in 0 ms -> on_timer +experiment.c:\d+\n.*"
                         r"timers +on_timer \(alarm\)[^\n]*\nin timers\n +mark: half way\n.*"
                         r"uv_run returned 0[^\n]*\n[78] phases\n")

    def test_the_printed_trace_stays_in_step_with_output_that_follows_a_fold(self):
        text = self.check(self.experiment(source="chatty.c")).stdout
        self.assertRegex(text, r"iterations \d to 49: the same")
        for number in (50, 51, 52, 53, 80):
            self.assertRegex(text, rf"\n  iteration {number}\n(    \w+ +-.*\n)* +idle +on_idle .*\nsaid {number}\n")

    def test_a_linked_program_is_traced_once_and_keeps_its_hooks(self):
        result = self.record(self.experiment())
        self.assertRegex(result.stdout, "\n[78] phases\n")
        events = self.events()
        self.assertEqual([(e["function"], e["object"]) for e in of(events, "callback")], [("on_timer", "alarm")])
        self.assertEqual((len(of(events, "poll")), len(of(events, "mark"))), (1, 1))

    def test_a_link_order_that_bypasses_the_wrappers_is_an_error(self):
        binary = self.experiment("-Wl,--no-as-needed", *pkg_config("--libs", "libuv"))
        self.assertIn("without passing uvtrace", self.check(binary, status=1).stderr)

    def test_the_header_is_strict_c11_and_cpp(self):
        for compiler, language, standard in [("cc", "c", "c11"), (need("c++"), "c++", "c++11")]:
            self.check(compiler, f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only",
                       f"-I{SOURCE}/include", *pkg_config("--cflags", "libuv"), "-x", language, "-",
                       input="#include <uvtrace.h>\nint main(void) { return !uvtrace_version(); }\n")

    def test_the_library_has_a_soname_and_exports_only_its_own_names_and_wrappers(self):
        library = BUILD / "src/libuvtrace.so"
        self.assertIn("[libuvtrace.so.0]", self.check("readelf", "-d", library).stdout)
        names = self.check("nm", "-D", "--defined-only", "-j", library).stdout.split()
        self.assertEqual({name for name in names if not re.match("uvtrace_|uv_|__odr_asan", name)},
                         {"epoll_wait", "epoll_pwait", "clock_gettime", "dlclose", "pthread_mutex_lock", "puts", "putchar",
                          "putc", "fputc", "fputs", "fwrite", "printf", "fprintf", "vprintf", "vfprintf",
                          "__printf_chk", "__fprintf_chk", "__vfprintf_chk"})

    if is_x86_64_release_build():  # arm64 is over the limit; docs/limits.md has its size
        def test_the_stripped_library_is_at_most_250_kb(self) -> None:
            code = self.check("objdump", "--disassemble=uv_run", BUILD / "src/libuvtrace.so").stdout
            if "endbr64" in code or "__stack_chk_fail" in code:
                missing("a build without hardening, which takes it over the limit (docs/limits.md has the size)")
            self.check("strip", "-o", self.dir / "stripped", BUILD / "src/libuvtrace.so")
            self.assertLessEqual((self.dir / "stripped").stat().st_size, 250_000)

    def test_the_probe_needs_libc_alone(self):
        needed = re.findall(r"NEEDED.*\[(.*)\]", self.check("readelf", "-d", BUILD / "tools/preload/libuvtrace-probe.so").stdout)
        self.assertEqual([name for name in needed if not name.startswith("ld-linux")], ["libc.so.6"])

    def static(self, *flags):
        if not pkg_config("--libs", "libuv-static"):
            missing("a static libuv")
        return self.compile(SOURCE / "tools/examples/fs.c", *flags, *pkg_config("--libs", "libuv-static"))

    def test_a_built_in_libuv_gives_the_same_trace_and_its_file_is_not_changed(self):
        self.record("fs", to=self.dir / "shared")
        for flags in ([], ["-no-pie"]):
            binary = self.static(*flags)
            before = binary.read_bytes()
            self.record(binary)
            self.uvtrace("diff", self.dir / "shared", self.recording)
            self.assertEqual(binary.read_bytes(), before)

    def test_a_stripped_one_runs_untouched_and_uvtrace_says_why(self):
        result = self.record(self.static("-s"))
        self.assertEqual(result.stdout.count('read "Linux"'), 2)
        self.assertIn("symbols are stripped", result.stderr)

    def test_so_does_one_with_an_instruction_that_cannot_be_moved(self):
        self.static()
        result = self.record(self.compile("unmovable.c"))
        self.assertEqual(result.stdout, "7\n")
        self.assertRegex(result.stderr, "uv_run (jumps back into its first five bytes|starts with an instruction that)")
