"""Any source file that a learner has just runs, or gets a message that says what to do."""

import os

from harness import Case, need

PROGRAM = """#include <uv.h>
#include <stdio.h>
%s
int main(void) { printf("%%d\\n", answer()); return uv_run(uv_default_loop(), UV_RUN_DEFAULT); }
"""
ONLY_C = PROGRAM % "static int answer(void) { int class = 42; return class; }"
ONLY_CPP = PROGRAM % "#include <string>\nstatic int answer() { return std::stoi(std::string(\"42\")); }"


class Sources(Case):
    def write(self, name: str, text: str) -> str:
        (self.dir / name).write_bytes(text.encode())
        return name

    def assertRuns(self, target: str, **variables: str) -> None:
        self.assertIn("> 42", self.uvtrace("run", target, cwd=self.dir, env=variables).stdout)

    def test_c_and_cpp_run_under_any_ending_and_letter_case(self) -> None:
        need("c++")
        self.assertRuns(self.write("LESSON.C", "\ufeff" + ONLY_C.replace("\n", "\r\n")))
        self.assertRuns(self.write("other.C", ONLY_CPP))
        self.assertRuns("./" + self.write("Lesson.CPP", ONLY_CPP))

    def test_cpp_takes_its_own_compiler_and_flags(self) -> None:
        source = self.write("a.cc", PROGRAM % "static int answer() { return ANSWER; }")
        self.assertRuns(source, CXX=need("c++"), CXXFLAGS="-DANSWER=42", CC="false", CFLAGS="-DANSWER=1")

    def test_a_failed_link_says_how_to_add_files_and_that_works(self) -> None:
        source = self.write("main.c", PROGRAM % "int answer(void);")
        said = self.uvtrace("run", source, cwd=self.dir, status=2).stderr
        self.assertRegex(said, r"(?s)answer.*main.c compiles, but does not link.*CFLAGS='other.c")
        self.assertRuns(source, CFLAGS=self.write("other.c", "int answer(void) { return 42; }"))

    def test_a_file_that_exists_is_never_taken_for_a_misspelt_example(self) -> None:
        os.mkdir(self.dir / "timer")
        self.assertRefused(["run", "timer"], "is a directory", status=126, cwd=self.dir)
        for target in (self.write("stopp", "text"), "./stopp", self.write("idle.txt", "text")):
            self.assertRefused(["run", target], "it is not executable", status=126, cwd=self.dir)
        self.assertRefused(["run", "stop.js"], "no file or command is named", status=127, cwd=self.dir)
