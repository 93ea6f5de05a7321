"""Findings on Node are at the JavaScript line, as V8 itself and source maps give it."""

import base64
import json
import os
import random
import re
from pathlib import Path
from typing import Any

from harness import EXTRAS, NO_STALLS, SOURCE, Case, marked_line, need, of, warnings
from twins import Twin, with_twins

SLOW = SOURCE / "tests/scripts/slow.js"
SHARED = "node"  # conda-forge's, with libnode and libuv as libraries
EVERY_NODE = [*(f"node-{major}" for major in range(20, 27)), SHARED]
# The tests that take seconds run on the oldest and the newest, unless asked for all.
SOME_NODES = EVERY_NODE if os.environ.get("UVTRACE_EVERY_NODE") else ["node-20", SHARED]
Finding = dict[str, Any]


def node(name: str) -> str:
    return need(EXTRAS / name / "bin/node")


def twin(code: str, message: str, scene: str = "", **others: Any) -> Twin:
    return Twin(SLOW, code, message, scene, runner="node", **others)


PATIENT = ("--stall", "300ms")
TWINS = [
    twin("task-starvation", "^Microtasks .* cannot go on", "microtasks", options=PATIENT),
    twin("task-starvation", "^Microtasks .* cannot start", "before-the-loop", options=PATIENT),
    twin("task-starvation", r"^Ticks \(process.nextTick\) .* cannot go on", "ticks", options=PATIENT),
    twin("gc-pause", r"^Garbage collection held the loop for .* The worst was a major one", options=PATIENT),
    twin("pool-wait", rf"\(pbkdf2\) was queued .*\(pbkdf2, from slow.js:{marked_line(SLOW, 'culprit')}\)"),
]


def random_chains(seed: int, count: int, has_maglev: bool = True) -> str:
    """A script with chains of calls in every tier of V8. Each ends in a blocking call, and prints its own stack."""
    chance = random.Random(seed)
    lines = ["const fs = require('fs'), box = {}; let isReal = false;",
             "Error.prepareStackTrace = (_, frames) => frames.filter((frame) => frame.getFileName() === __filename)",
             "  .map((frame) => [frame.getFunctionName(), frame.getLineNumber()]);",
             "const seen = []; process.on('exit', () => console.log(JSON.stringify(seen)));"]
    starts, warm_ups = [], []
    for chain in range(count):
        call = "(fs.fstatSync(0), seen[seen.length - !isReal] = new Error().stack, 1)"
        names = []
        for depth in range(chance.randint(1, 5)):
            name = f"{chance.choice(['f', 'é', '函数'])}{chain}_{depth}"
            kept = [f"v{i}" for i in range(chance.choice([0, 0, 0, 2, 90]))]
            body = [*(f"  let {v} = n + {chance.choice([1, 300, 70000])};" for v in kept),
                    *([f"  box.keep = () => {' + '.join(kept)};"] if kept else []),
                    *chance.choices(["", "  // \u2028", "  n += 100000;", "  if (n < 0) n = 0;"], k=chance.randint(0, 3)),
                    f"  return n + {call};"]
            head, tail, name = chance.choice([(f"function {name}(n) {{", "}", name),
                                              (f"const {name} = (n) => {{", "};", name),
                                              (f"box.{name} = function (n) {{", "};", f"box.{name}"),
                                              (f"class C{name} {{ static {name}(n) {{", "} }", f"C{name}.{name}")])
            lines += ["//" + "x" * chance.choice([0, 0, 0, 20000]), head, *body, tail]
            names.append(name)
            call = f"{name}(n)"
        tier = chance.choice(["", "CompileBaseline", "OptimizeFunctionOnNextCall", *["OptimizeMaglevOnNextCall"] * has_maglev])
        warm_ups += [*(f"%PrepareFunctionForOptimization({name});" for name in names), f"{names[-1]}(1); {names[-1]}(2);",
                     *(f"%{tier}({name});" for name in (names if tier == "CompileBaseline" else names[-1:]) if tier)]
        starts.append(f"  {names[-1]}(3);")
    lines += [*warm_ups, "setImmediate(function start() {", "  isReal = true; seen.length = 0;", *starts, "});"]
    return "".join(line + chance.choice(["\n", "\r\n"]) for line in lines)


def vlq(*numbers: int) -> str:
    digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
    text = ""
    for number in numbers:
        rest = abs(number) * 2 + (number < 0)
        while rest >= 32:
            text, rest = text + digits[32 + rest % 32], rest // 32
        text += digits[rest]
    return text


TYPESCRIPT = """declare const require: (name: string) => { fstatSync(fd: number): void };
interface Shape {
  sides: number;
}

function inspect(shape: Shape): void {
  require("fs").fstatSync(shape.sides);
}
setTimeout(() => inspect({ sides: 0 }), 1);
"""


@with_twins(TWINS)
class Lines(Case):
    def findings(self, code: str) -> list[Finding]:
        return [finding for finding in self.report()["findings"] if finding["code"] == code]

    def write(self, name: str, text: str) -> Path:
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, newline="")
        return path

    def blocking_places(self, *command: Any) -> list[tuple[str, int]]:
        self.record(*NO_STALLS, "--", *command)
        return sorted((f["file"], f["line"]) for f in self.findings("sync-io"))

    def test_stacks_are_those_that_v8_gives_in_every_tier_and_version(self) -> None:
        for seed, name in enumerate(EVERY_NODE, int(os.environ.get("UVTRACE_SEED", "1"))):
            with self.subTest(node=name, seed=seed):
                # Node 20 has no Maglev compiler, and Node 23's keeps no lines.
                has_maglev = name not in ["node-20", "node-23"]
                script = self.write("chains.js", random_chains(seed, 40, has_maglev))
                flags = ["--allow-natives-syntax", "--sparkplug", *["--maglev"] * has_maglev]
                printed = self.record(*NO_STALLS, "--", node(name), *flags, script).stdout
                truth = json.loads(printed.splitlines()[-1])
                found = [[[frame["function"], frame["line"]] for frame in f["stack"] if frame["file"] == str(script)]
                         for f in self.findings("sync-io")]
                self.assertEqual(len(truth), 40)
                self.assertEqual(sorted(found), sorted(truth))

    def test_a_stall_is_at_the_line_where_the_time_went(self) -> None:
        marks = {"addUp": "inlined", "matches": "regexp", "parse": "json", "sleep": "wait", "runChild": "child",
                 "countDown": "wasm"}
        expected = {(function, marked_line(SLOW, mark)) for function, mark in marks.items()}
        for name in SOME_NODES:
            with self.subTest(node=name):
                self.record("--", node(name), SLOW, "stalls")
                report = self.report()
                self.assertLessEqual(expected, {(f["function"], f["line"]) for f in warnings(report)})
                frames = [frame for f in warnings(report) for frame in f.get("stack", []) if frame["file"] == str(SLOW)]
                self.assertEqual([f for f in frames if f["function"] == "(anonymous)" and f.get("line_inferred")], [])
                busiest = {(row["function"], row["line"]) for row in report["functions"]}
                self.assertLessEqual(expected - {("runChild", marked_line(SLOW, "child"))}, busiest)

    def test_a_thread_that_a_sample_has_woken_is_still_waiting(self) -> None:
        """It shares one processor with a busy thread that comes first, so it is slow to get back to its wait."""
        waits = "".join(f"await new Promise(setImmediate); (function wait{n}() {{ Atomics.wait(cell, 0, 0, 40); }})();\n" for n in range(12))
        script = self.write("waits.js", """const cell = new Int32Array(new SharedArrayBuffer(4));
            const worker = new (require('worker_threads').Worker)('for (;;);', { eval: true });
            worker.on('online', async () => {
              require('os').setPriority(19);
              """ + waits + "process.kill(process.pid, 'SIGKILL'); });")
        self.record("--stall", "10ms", "--", "taskset", "-c", min(os.sched_getaffinity(0)), need("node"), script, status=137)
        states = [f["state"] for f in self.findings("stall") if any(re.search("cond_timedwait|FutexWaiter::WaitUntil", frame["function"]) for frame in f.get("stack", []))]
        self.assertEqual(set(states), {"waiting"})

    def test_an_unknown_v8_leaves_libuv_traced_and_one_line_on_what_is_missing(self) -> None:
        """Node itself never reads this symbol, which says that V8 compresses its pointers."""
        (self.dir / "other.c").write_text("int v8dbg_TaggedSize = 4;")
        self.compile(self.dir / "other.c", "-shared", name="other.so")
        events = self.trace("--tasks", "--", "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD ./other.so" exec "$@"', "sh",
                            node(SHARED), "-e", "setTimeout(() => console.log('ran'), 1)", cwd=self.dir)
        self.assertEqual(["does not know this Node" in notice["text"] for notice in of(events, "notice")], [True])
        self.assertEqual([event["text"] for event in of(events, "output", phase="timers")], ["ran"])
        self.assertEqual(of(events, "task"), [])

    def test_a_sample_during_a_collection_has_the_right_file_though_its_name_is_being_moved(self) -> None:
        for number in range(100):
            (self.dir / f"{number}.js").write_text(f"module.exports = function work{number}() {{\n  gc();\n}};")
        (self.dir / "main.js").write_text("""let number = 0;
            (function next() { require(`./${number}.js`)(); if (++number < 100) setImmediate(next); })();""")
        self.record("--tasks", "--stall", "1ms", "--", node("node-20"), "--expose-gc", "--compact-on-every-full-gc", self.dir / "main.js")
        found = {(row["function"], row["file"]) for row in self.report()["functions"] if re.match(r"work\d", row["function"] or "")}
        self.assertTrue(found)
        self.assertEqual(found, {(function, str(self.dir / f"{function[4:]}.js")) for function, _ in found})

    def test_a_worker_may_compute_unless_it_serves(self) -> None:
        script = self.write("app.js", """const { Worker, isMainThread } = require('worker_threads');
            if (isMainThread) new Worker(__filename, { argv: process.argv.slice(2) });
            else setTimeout((server) => { for (const end = Date.now() + 450; Date.now() < end; ); setImmediate(() => server?.close()); }, 20,
                            process.argv[2] && require('net').createServer().listen(0, '127.0.0.1'));""")
        for words, severity in ([], "note"), (["serves"], "warning"):
            self.record(*PATIENT, "--", need("node"), script, *words)
            self.assertEqual([f["severity"] for f in self.findings("stall") if f["line"] == 3], [severity])

    def test_one_long_microtask_is_a_stall_and_not_starvation(self) -> None:
        self.record(*PATIENT, "--", need("node"), SLOW, "one-task")
        self.assertEqual([f["code"] for f in warnings(self.report())], ["stall"])

    def test_awaiting_before_the_loop_is_no_warning_while_nothing_waits(self) -> None:
        self.record(*PATIENT, "--", need("node"), SLOW, "nothing-waits")
        self.assertEqual(warnings(self.report()), [])

    def test_blocking_calls_are_counted_by_line(self) -> None:
        self.record("--stall", "5ms", "--", need("node"), SLOW, "sync-io")
        finding, = self.findings("sync-io")
        self.assertEqual((finding["severity"], finding["line"], finding["count"]),
                         ("warning", marked_line(SLOW, "sync-io"), 1500))
        self.assertRegex(finding["message"], "^readFileSync ran on the loop's thread 1,500 times")

    def test_each_collection_that_node_counts_is_an_event(self) -> None:
        script = self.write("collect.js", "const kinds = [];\n"
                            "new PerformanceObserver((list) => kinds.push(...list.getEntries().map((e) => e.detail.kind)))"
                            ".observe({ entryTypes: ['gc'] });\n"
                            "setTimeout(() => { gc(); gc({ type: 'minor' }); gc(); setTimeout(() => console.log(kinds.join()), 20); });")
        for name in SOME_NODES:
            kinds = self.record(*NO_STALLS, "--", node(name), "--expose-gc", script).stdout.strip().split(",")
            events = of(self.events(), "gc")
            in_timers = [event["kind"] for event in events if event.get("phase") == "timers"]
            self.assertEqual(in_timers.count("major"), kinds.count("4"))
            self.assertIn("minor", in_timers)
            pauses = self.report()["gc"]
            self.assertEqual((pauses["total_ns"], pauses["worst_ns"]),
                             (sum(e["duration_ns"] for e in events), max(e["duration_ns"] for e in events)))
            self.assertRegex(self.uvtrace("report", self.recording).stdout, r"garbage collection: .* in \d+ pauses, the worst")

    def test_typescript_is_shown_at_its_own_line(self) -> None:
        source = self.write("src/shape.ts", TYPESCRIPT)
        self.check(need(SOURCE / "tests/page/node_modules/.bin/tsc"), "--noCheck", "--lib", "es5", "--sourceMap", "--outDir", "out",
                   "--rootDir", "src", source, cwd=self.dir)
        for command in [(node("node-20"), self.dir / "out/shape.js"), (node("node-24"), source),
                        (node("node-22"), "--experimental-transform-types", source),
                        (node("node-20"), need(EXTRAS / "tsx/node_modules/tsx/dist/cli.mjs"), source)]:
            with self.subTest(command=command):
                self.assertIn((str(source), 7), self.blocking_places(*command))

    def test_each_form_of_source_map_is_followed_and_a_broken_one_is_ignored(self) -> None:
        code = "setImmediate(() => { require('fs').fstatSync(0); });\n//# sourceMappingURL="
        mappings = f"{vlq(0, 0, 3, 0)},{vlq(20, 1, 38, 0)},{vlq(30, -1, -40, 0)}"
        plain = {"version": 3, "sourceRoot": "src", "sources": ["other.ts", "my file.ts"], "mappings": mappings}
        written = str(self.write("src/my file.ts", ""))
        bundled = {**plain, "sourceRoot": "", "sources": ["", "webpack://app/./src/my file.ts"]}
        good = ["data:application/json;base64," + base64.b64encode(json.dumps(plain).encode()).decode(),
                self.write("a.map", "\ufeff" + json.dumps(plain)).name,
                self.write("b.map", json.dumps({"sections": [{"offset": {"line": 0, "column": 0}, "map": plain}]})).as_uri(),
                "deep/" + self.write("deep/c.map", json.dumps(bundled)).name]
        os.mkfifo(self.dir / "pipe.map")
        bad = ["absent.map", "pipe.map", "data:,{", self.write("d.map", '{"sources": 1, "mappings": "////////////"}').name,
               self.write("e.map", json.dumps({**plain, "mappings": vlq(0, 9, 0, 0)})).name]
        # Each good map gives the same line, so those are counted in one finding.
        files = [self.write(f"{number}.js", code + url) for number, url in enumerate(good + bad)]
        main = self.write("main.js", "".join(f"require('./{file.name}');\n" for file in files))
        self.assertEqual(self.blocking_places(need("node"), main),
                         sorted([(written, 42), *((str(file), 1) for file in files[len(good):])]))
        self.assertEqual([f["count"] for f in self.findings("sync-io") if f["file"] == written], [len(good)])

    def test_behind_a_package_the_users_line_leads_and_the_package_is_named(self) -> None:
        self.write("node_modules/@some/tool/index.js", "exports.look = function look() { require('fs').fstatSync(0); };")
        script = self.write("app.mjs", "import tool from '@some/tool';\nsetImmediate(() => {\n  tool.look();\n});")
        self.assertEqual(self.blocking_places(need("node"), script), [(str(script), 3)])
        finding, = self.findings("sync-io")
        self.assertEqual(finding["package"], "@some/tool")
        self.assertRegex(finding["message"], "^look of @some/tool ran")

    def test_a_stall_with_no_frame_of_the_users_is_at_the_packages_line(self) -> None:
        self.write("node_modules/busy/index.js", "setImmediate(function spin() {\n"
                   "  for (const end = Date.now() + 450; Date.now() < end; );\n});")
        self.record(*PATIENT, "--", need("node"), self.write("app.js", "require('busy');"))
        self.assertRegex(self.uvtrace("report", self.recording).stdout,
                         r"(?s)spin \(index.js:2 in busy\).*warning: stall  index.js:2 in busy\n")

    def test_loading_a_module_is_no_warning(self) -> None:
        self.write("heavy.cjs", "for (const end = Date.now() + 450; Date.now() < end; );")
        script = self.write("app.js", "setImmediate(() => require('./heavy.cjs'));")
        self.record(*PATIENT, "--", need("node"), script)
        self.assertEqual([f["severity"] for f in self.findings("stall")], ["note"])

    def test_file_jobs_are_called_file_io_on_node_26(self) -> None:
        script = self.write("jobs.js", "require('fs').readFile(__filename, () => require('zlib').gzip('',"
                            " () => require('crypto').pbkdf2('', '', 1, 8, 'sha1', () => {})));")
        for name in ["node-26", SHARED]:
            self.record(*NO_STALLS, "--", node(name), script)
            jobs = {row.get("job") for loop in self.report()["loops"] for row in loop["pool"]}
            self.assertLessEqual({"file I/O", "compression", "crypto work"}, jobs)
            self.assertRegex(self.show(), r"file I/O \(work#1\)")

    def test_snapshots_can_be_built_and_used_with_and_without_uvtrace(self) -> None:
        script = self.write("entry.js", "require('v8').startupSnapshot.setDeserializeMainFunction(() =>"
                            " setTimeout(() => console.log('restored'), 1));")
        for name in ["node-20", "node-24"]:
            run = [node(name), "--snapshot-blob", self.dir / "blob"]
            self.record("--", *run, "--build-snapshot", script)
            self.assertEqual(self.check(*run).stdout, "restored\n")
            self.check(*run, "--build-snapshot", script)
            self.assertEqual(self.record("--", *run).stdout, "restored\n")
