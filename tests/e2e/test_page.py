"""The page: its data, and what it does in Chromium."""

import importlib
import json
import math
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import NO_STALLS, SOURCE, UVTRACE, Case, call, marked_line, need, of, pkg_config, program
from twins import Twin

PAGE_TESTS = SOURCE / "tests/page"


class Page(Case):
    def export(self, name: str, *options: str) -> dict[str, Any]:
        """Exports the recording, and returns the page's data."""
        path = self.dir / f"{name}.html"
        self.uvtrace("export", "-o", path, *options, self.recording)
        return json.loads(path.read_text().split('id="data">')[1].split("</script>")[0])

    def in_chromium(self, script: str) -> None:
        self.check(need("node"), "--test-reporter=spec", PAGE_TESTS / script, env={"EXPORTS": str(self.dir)})

    def need_chromium(self) -> None:
        need("chromium")
        need(PAGE_TESTS / "node_modules")

    def test_the_page_works_in_chromium(self) -> None:
        self.need_chromium()
        targets = {
            "timers": ["timers"],
            "pool": ["pool-starved"],
            "node-pool": ["node-pool"],
            "queues": ["--tasks", need("node"), SOURCE / "tools/examples/node-queues.js"],
            "nothing": ["true"],
            "spin": [program("mistakes"), "busy-loop"],
            "server": [need("node"), SOURCE / "tests/scripts/server-with-worker.js"],
            "hostile": [program("behaviours"), "output", "</script><img src=x onerror=alert(1)>"],
            "long": [program("behaviours"), "repeats", "chatty"],
        }
        for name, target in targets.items():
            self.record(*NO_STALLS, *target)
            for step in self.export(name)["steps"]:
                self.assertRegex(step["why"], r"\A\S+ \S.*\.\Z", "each step is told in sentences")
        self.in_chromium("page.test.mjs")

    def export_twin(self, twin: Twin) -> dict[str, Any]:
        """Exports the broken program's page, and returns what that must show."""
        recording = self.dir / f"{twin.code}.uvt"
        result = call(UVTRACE, "record", "-o", recording, *twin.command())
        self.assertTrue(recording.exists(), result.stderr)
        self.uvtrace("export", "-o", recording.with_suffix(".html"), recording)
        findings = json.loads(self.uvtrace("report", "--json", recording).stdout)["findings"]
        line = marked_line(twin.source, twin.scene or twin.code)
        finding = next((f for f in findings if (f["code"], f["line"]) == (twin.code, line)), None)
        assert finding, (twin, findings)
        related = [f"{Path(r['file']).name}:{r['line']}" for r in finding["related"] if str(r["file"]).startswith(str(SOURCE))]
        return {"code": twin.code, "place": f"{Path(twin.source).name}:{line}", "related": related,
                "explains": finding.get("explains", "")}

    def test_each_kind_of_finding_lights_its_line(self) -> None:
        self.need_chromium()
        modules = [importlib.import_module(path.stem) for path in sorted(SOURCE.glob("tests/e2e/test_*.py"))]
        twins = {twin.code: twin for module in modules for twin in reversed(getattr(module, "TWINS", []))}
        # Many of the programs only wait, for an alarm to end their hang.
        with ThreadPoolExecutor(3) as pool:
            jobs = {code: pool.submit(self.export_twin, twin) for code, twin in twins.items()}
        expected = []
        for code, job in jobs.items():
            with self.subTest(code):
                expected.append(job.result())
        self.assertTrue(any("SIG" in twin["explains"] for twin in expected), "some finding must be a crash's cause")
        (self.dir / "twins.json").write_text(json.dumps(expected))
        self.in_chromium("findings.test.mjs")

    def test_no_source_leaves_out_what_a_crash_quotes_of_the_output(self) -> None:
        call(UVTRACE, "record", "-o", self.recording, *NO_STALLS, program("crashes"), "assertion")
        self.assertIn("is_fixed", self.export("whole")["findings"][0]["message"])
        bare = self.export("bare", "--no-source")
        self.assertRegex(bare["findings"][0]["message"], r"\ASIGABRT .*\.\Z")
        self.assertNotIn("is_fixed", json.dumps(bare))

    def test_the_live_handles_at_each_step_are_those_that_the_whole_trace_implies(self) -> None:
        for seed in range(3):
            events = self.trace(program("random_loop"), seed, seed, 4000, self.dir / "log")
            data = self.export("random")
            self.assertGreater(data["stepsLeftOut"], 0)
            made = [e for e in of(events, "call") if re.fullmatch(r"uv_(?!loop)\w+_init|uv_spawn", e["function"])]
            opened = {e["object"]: e["start_ns"] for e in made if e["result"] == 0 or e["function"] == "uv_spawn"}
            closed = {e["object"]: e["start_ns"] for e in of(events, "callback", kind="close")}
            steps = [step for step in data["steps"] if step["kind"] == "callback"]
            self.assertGreater(max(step["time"] for step in steps), max(closed.values()) * 0.9)
            for step in steps:
                live = data["live"][data["states"][step["state"]]["live"]]
                listed = {data["objects"][index]["name"].split()[0] for index in live["listed"]} & opened.keys()
                expected = {name for name, time in opened.items() if time <= step["time"] < closed.get(name, math.inf)}
                self.assertLessEqual(listed, expected, step)
                self.assertLessEqual(len(expected - listed), live["moreHolders"] + live["moreOthers"], step)

    def test_ten_times_as_many_of_anything_make_no_larger_a_page_and_are_all_counted(self) -> None:
        crowds = self.compile("crowds.c", *pkg_config("--cflags", "--libs", "libuv"))
        for what, few in [("loops", 1000), ("threads", 300), ("processes", 250), ("handles", 3000), ("jobs", 2000)]:
            sizes = []
            # Starting so many processes is slow, and twice as many show growth too.
            for count in (few, few * (2 if what == "processes" else 10)):
                self.record(*NO_STALLS, crowds, what, count)
                data = self.export(what)
                sizes.append((self.dir / f"{what}.html").stat().st_size)
                if what == "jobs":
                    self.assertEqual(len(data["jobs"]) + data["jobsLeftOut"], count)
                else:
                    self.assertEqual([(c["name"], c["count"]) for c in data["callbacks"]], [("close_timer", count)])
                    self.assertEqual(sum(lane["iterations"] for lane in data["lanes"]), 1 if what == "handles" else count)
            self.assertLess(sizes[1], min(sizes[0] * 1.3 + 200_000, 2_000_000), what)
