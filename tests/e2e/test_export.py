"""What `export` embeds and refuses, and the timeline in DevTools' own engine."""

import json
import os

from harness import SOURCE, Case, need, of, program

PAGE_TESTS = SOURCE / "tests/page"


class Export(Case):
    def export(self, name, *options):
        result = self.uvtrace("export", "-o", self.dir / name, *options, self.recording)
        return (self.dir / name).read_text(), result.stderr

    def in_node(self, script):
        need(PAGE_TESTS / "node_modules")
        self.check(need("node"), "--test", PAGE_TESTS / script, env={"EXPORTS": str(self.dir)})

    def test_devtools_reads_the_timeline(self):
        self.record("fs", env={"UV_USE_IO_URING": "0"})
        self.export("fs.json")
        self.record(program("behaviours"), "repeats", "cycle")
        self.export("cycle.json")
        self.in_node("timeline.test.mjs")

    def test_the_page_says_what_it_embeds_and_no_source_leaves_it_out(self):
        self.record("timers")
        page, message = self.export("page.html")
        self.assertIn("embeds the program's source and output", message)
        bare, message = self.export("page.html", "--no-source")
        self.assertEqual(message, "")
        for secret in ("static uv_timer_t first", "no tick for 100 ms"):
            self.assertIn(secret, page)
            self.assertNotIn(secret, bare)

    def test_the_timeline_has_each_callback_once_and_takes_filters(self):
        callbacks = of(self.trace("timers"), "callback")

        def slices(*options):
            events = json.loads(self.export("out.json", *options)[0])["traceEvents"]
            return [(e["name"], round(e["ts"] * 1000)) for e in events if e["cat"] == "callback" and e["name"] != "no callback"]
        self.assertEqual(slices(), [(e["function"], e["start_ns"]) for e in callbacks])
        self.assertEqual([name for name, _ in slices("--object", "timer#3")], ["on_tick"] * 3)

    def test_an_export_needs_a_known_ending_and_keeps_an_old_file_when_it_fails(self):
        self.assertRefused(["export", "-o", self.dir / "out.txt", self.recording], "ends in .html")
        (self.dir / "old.json").write_text("old")
        self.assertRefused(["export", "--force", "-o", self.dir / "old.json", self.recording], "cannot open")
        self.assertEqual((os.listdir(self.dir), (self.dir / "old.json").read_text()), (["old.json"], "old"))
