"""A script that an error ends gets a finding at the user's line."""

import json
from typing import Any

from harness import EXTRAS, NO_STALLS, SOURCE, Case, marked_line, need, warnings
from twins import Twin, with_twins

FAILS = SOURCE / "tests/scripts/fails.js"


def twin(scene: str, message: str) -> Twin:
    return Twin(FAILS, "uncaught-error", message, scene, runner="node", status=1)


TWINS = [
    twin("thrown", r'in the timers phase\. It was "RangeError: made here"\.$'),
    twin("inside-node", r'before uv_run\. It was "Error: ENOENT'),
    twin("rejected", '"TypeError: later"'),
    twin("socket", "connect ENOENT.* Its stack has no line of yours"),
    twin("spawn", "spawn .* ENOENT.* Its stack has no line of yours"),
    twin("json", '"SyntaxError: .*JSON'),
    twin("port-taken", "listen EADDRINUSE"),
    Twin(FAILS, "uncaught-error", "ENOENT.* Its stack has no line of yours", "stream", runner="node", status=1,
         options=("--tasks", *NO_STALLS)),
    twin("worker", "in a Worker"),
]


@with_twins(TWINS)
class Errors(Case):
    def errors(self, *command: object, status: int = 1) -> list[dict[str, Any]]:
        self.record(*NO_STALLS, "--", *command, status=status)
        return warnings(self.report())

    def test_the_line_is_the_users_whatever_the_path_the_module_system_and_the_colours(self) -> None:
        folder = self.dir / "é (1) x:2"
        (folder / "node_modules/bad").mkdir(parents=True)
        (folder / "node_modules/bad/index.js").write_text("module.exports = () => { throw new Error('\\x1b[2J'); };")
        scripts = {"app.cjs": "\r\nrequire('bad')();", "app.mjs": "import bad from './node_modules/bad/index.js';\nbad();",
                   "syntax.js": "\nlet = ;", "long.js": "\n" + "var a;" * 2000 + "null.x;"}
        for node in need("node"), need(EXTRAS / "node/bin/node"):
            for colours in "01":
                for name, text in scripts.items():
                    (folder / name).write_text(text)
                    found = self.errors("env", f"FORCE_COLOR={colours}", node, folder / name)
                    self.assertEqual([(f["code"], f["file"], f["line"]) for f in found], [("uncaught-error", str(folder / name), 2)])
                    self.assertNotIn("\x1b", self.uvtrace("report", self.recording).stdout)

    def test_another_processs_report_is_not_taken_for_its_own(self) -> None:
        found = self.errors(need("node"), FAILS, "child")
        self.assertEqual([f["line"] for f in found if "Command failed" in f["message"]], [marked_line(FAILS, "child")])
        self.assertEqual(self.errors(need("node"), FAILS, "relay", status=0), [])
        self.assertNotIn("uncaught-error", self.uvtrace("run", "--", need("node"), FAILS, "shares-stream").stdout)

    def test_the_loop_of_a_blocking_call_is_not_the_scripts(self) -> None:
        found, = self.errors(need("node"), "-e", "require('child_process').execSync('true'); null.x")
        self.assertIn("before uv_run", found["message"])

    def test_run_and_the_page_have_it_too(self) -> None:
        place = f"fails.js:{marked_line(FAILS, 'thrown')}"
        self.assertIn(f"error: uncaught-error  {place}", self.uvtrace("run", "--", need("node"), FAILS, "thrown", status=1).stdout)
        self.errors(need("node"), FAILS, "thrown")
        self.uvtrace("export", "-o", self.dir / "page.html", self.recording)
        self.assertIn(json.dumps(place), (self.dir / "page.html").read_text())

    def test_a_full_heap_is_named_with_its_own_advice(self) -> None:
        crash = self.errors(need("node"), "--max-old-space-size=32", FAILS, "heap", status=134)[0]
        self.assertEqual((crash["code"], crash["line"]), ("crash", marked_line(FAILS, "heap")))
        self.assertIn("heap out of memory", crash["message"])
        self.assertNotIn("--check", crash["message"])
        self.assertIn("--max-old-space-size", crash["fix"])
