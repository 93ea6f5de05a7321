"""Node's timers, ticks and promises, and what keeps a script alive.

UVTRACE_TASKS=100000 makes the comparison with Node itself that long, on each version."""

import json
import os
import re
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import EXTRAS, NO_STALLS, SOURCE, UVTRACE, Case, call, need, of, texts, wait_until, warnings
from twins import Twin, with_twins

SCRIPTS = SOURCE / "tests/scripts"
TASKS = int(os.environ.get("UVTRACE_TASKS", "0"))
WITH_TASKS = ["--tasks", *NO_STALLS]
TWINS = [Twin(SCRIPTS / "unsettled.js", "unsettled-await", "without running the rest of main", runner="node",
              options=tuple(WITH_TASKS))]

Event = dict[str, Any]


def nodes(every: bool = False) -> Iterator[str]:
    """The oldest official build and the newest with a shared libuv, or every build."""
    yield need("node")
    for name in [*(f"node-{major}" for major in range(21, 27) if every), "node"]:
        yield need(EXTRAS / name / "bin/node")


def printed_by(events: list[Event]) -> list[tuple[Event, str]]:
    """Each line of output, with the task that began last before it on its thread."""
    running: dict[int, Event] = {}
    pairs = []
    for event in events:
        if event["event"] == "task":
            running[event["tid"]] = event
        elif event["event"] == "output":
            pairs.append((running.get(event["tid"], {}), event["text"]))
    return pairs


def is_asleep(session: int) -> bool:
    states = call("ps", "--sid", session, "-o", "state=,comm=").stdout.splitlines()
    return all(line.startswith("S") for line in states if "uvtrace" not in line)


class Scripts(Case):
    def script(self, name: str, text: str) -> Path:
        path = self.dir / name
        path.write_text(text)
        return path


class Tasks(Scripts):
    def test_every_task_of_a_random_script_has_the_kind_name_and_line_that_it_logs(self) -> None:
        for version, node in enumerate(nodes(every=bool(TASKS))):
            checked, inferred, seed = 0, 0, version * 1000
            while checked < (TASKS or 1000):
                seed += 1
                text = self.check(node, SCRIPTS / "random_tasks.js", seed, 10000 if TASKS else 500).stdout
                script = self.script("random.mjs" if seed % 2 else "random.cjs", text)
                events = self.trace(*WITH_TASKS, "--", node, script)
                pairs = printed_by(events)
                seen = [f"{task['kind']} {task.get('function')} {task['line']}" for task, _ in pairs]
                wrong = [(a, b) for a, b in zip(seen, texts(events), strict=True) if a != b]
                self.assertEqual([task["file"] for task in of(events, "task", kind="script")], [str(script)], node)
                if "node-23" in node:  # its Maglev compiler keeps no lines, and the trace says so
                    wrong = [(a, b) for a, (task, b) in zip(seen, pairs) if a != b and not task.get("line_inferred")]
                    inferred += sum(bool(task.get("line_inferred")) for task, _ in pairs)
                self.assertEqual(wrong[:5], [], f"{node}, seed {seed}")
                self.assertEqual(of(events, "task", duration_ns=None), [])
                # None is made up, and none is shown twice.
                named = [task for task in of(events, "task") if task.get("function", "").startswith(("task", "never"))]
                self.assertEqual(len(named), sum(" task" in line for line in seen), f"{node}, seed {seed}")
                self.assertEqual({(task["kind"], task.get("phase")) for task, _ in pairs
                                  if task["kind"] in ("timeout", "interval", "immediate")}
                                 - {("timeout", "timers"), ("interval", "timers"), ("immediate", "check")}, set())
                checked += len(pairs)
            if TASKS:
                print(f"# {node}: 0 wrong in {checked}, and {inferred} lines marked as inferred")

    def test_a_script_runs_without_naming_node_and_the_trace_has_its_tasks(self) -> None:
        need("node")
        for name in ["app.js", "app.MJS", "app.cjs"]:
            self.script(name, "setTimeout(function first() { console.log('hello'); });\n")
            text = self.uvtrace("run", *NO_STALLS, name, cwd=self.dir).stdout
            self.assertRegex(text, rf"script +{name} .*\n(.*\n)+ +timers .*\n +timeout +first .* {name}:1\n +> hello\n")

    def test_input_and_output_callbacks_have_their_function_and_the_line_that_asked(self) -> None:
        script = self.script("io.js", """const fs = require('fs'), net = require('net');
            fs.readFile(__filename, function onRead() { console.log('onRead 2'); });
            const server = net.createServer(function onConnection(socket) { console.log('onConnection 4'); socket.end('x'); });
            server.listen(0, '127.0.0.1', () => {
              const client = net.connect(server.address().port, '127.0.0.1');
              client.on('data', function first() { console.log('first 5'); });
              client.on('data', function second() { console.log('second 5'); server.close(); });
            });""")
        for node in nodes():
            pairs = printed_by(self.trace(*WITH_TASKS, "--", node, script))
            self.assertEqual([(task["kind"], f"{task['function']} {task['line']}") for task, _ in pairs],
                             [("callback", text) for _, text in pairs])
            self.assertEqual(len(pairs), 4)

    def test_a_packages_task_is_shown_at_the_line_that_called_it_and_the_rest_are_hidden(self) -> None:
        (self.dir / "node_modules").mkdir()
        self.script("node_modules/soon.js", "module.exports = () => process.nextTick(function asked() { process.nextTick(function own() {}); });")
        tasks = of(self.trace(*WITH_TASKS, need("node"), self.script("app.js", "\nrequire('soon')();")), "task", kind="tick")
        self.assertEqual([(task["function"], Path(task["file"]).name, task["line"]) for task in tasks], [("asked", "app.js", 2)])

    def test_a_worker_has_its_own_tasks_whatever_its_environment(self) -> None:
        self.script("worker.js", "process.nextTick(function tick() {});\nsetTimeout(function timeout() {});\n")
        script = self.script("main.js", "new (require('worker_threads').Worker)(__dirname + '/worker.js', {env: {}, execArgv: []});")
        for node in nodes():
            tasks = [task for task in of(self.trace(*WITH_TASKS, "--", node, script), "task") if task["tid"] != task["pid"]]
            self.assertEqual([(task["kind"], Path(task["file"]).name, task["line"]) for task in tasks],
                             [("script", "worker.js", 1), ("tick", "worker.js", 1), ("timeout", "worker.js", 2)])

    def test_tasks_fold_filter_export_and_diff(self) -> None:
        text = "let n = 0;\nsetImmediate(function step() { if (++n < 200) setImmediate(step); SCHEDULE(function small() {}); });\n"
        other = self.dir / "other.uvt"
        self.record(*WITH_TASKS, need("node"), self.script("a.js", text.replace("SCHEDULE", "queueMicrotask")), to=other)
        self.record(*WITH_TASKS, need("node"), self.script("a.js", text.replace("SCHEDULE", "process.nextTick")))
        self.assertEqual(len(of(self.events(), "task", function="step")), 200)
        self.assertLess(self.show().count("immediate step"), 6)
        self.assertEqual(of(self.events("--phase", "poll"), "task"), [])
        self.assertEqual([task["function"] for task in of(self.events("--iterations", "7"), "task")], ["step", "small"])
        self.uvtrace("export", "-o", self.dir / "trace.json", self.recording)
        slices = json.loads((self.dir / "trace.json").read_text())["traceEvents"]
        self.assertEqual(sum(e["cat"] == "task" and e["name"] == "small" for e in slices), 200)
        self.assertRegex(self.uvtrace("diff", other, self.recording, status=1).stdout, r"(?s)microtask +small.*tick +small")

    def test_a_task_that_ends_with_its_libuv_callback_has_returned(self) -> None:
        script = self.script("app.js", "require('fs').access('.', function asked() { setImmediate(function last() {}); });")
        tasks = of(self.trace(*WITH_TASKS, need("node"), script), "task")
        self.assertEqual([task["function"] for task in tasks if task["duration_ns"] is not None], ["(top level)", "asked", "last"])

    def test_plain_record_has_no_tasks(self) -> None:
        self.assertEqual(of(self.trace(need("node"), SOURCE / "tools/examples/node-queues.js"), "task"), [])

    def test_the_lessons_show_what_they_say(self) -> None:
        need("node")

        def lesson(name: str) -> list[tuple[str | None, str, str]]:
            return [(task.get("phase"), task["kind"], text) for task, text in printed_by(self.trace(*WITH_TASKS, name))]

        self.assertEqual([step[:2] for step in lesson("node-queues")],
                         [(phase, kind) for phase in (None, "check") for kind in ("tick", "promise", "microtask", "tick")]
                         + [("check", "immediate")])
        self.assertEqual([step[1] for step in lesson("node-modules")], ["script", "promise", "tick"])
        self.assertEqual([step[:2] for step in lesson("node-await")],
                         [(None, "script"), (None, "script"), (None, "promise"), ("timers", "promise"), ("poll", "promise")])
        self.assertEqual(lesson("node-starve"), [("check", "tick", "the last tick"), ("timers", "timeout", "the timer")])


class Invisible(Scripts):
    def assertSame(self, *command: object) -> None:
        plain = call(*command)
        self.assertTrue(self.errors(plain.stderr))
        for options in [[], ["--tasks"]]:
            traced = call(UVTRACE, "record", "-o", self.recording, *options, "--", *command)
            self.assertEqual((traced.returncode, traced.stdout), (plain.returncode, plain.stdout))
            self.assertEqual(self.errors(traced.stderr), self.errors(plain.stderr))

    @staticmethod
    def errors(text: str) -> list[str]:
        """The stack of the error that ends the script, without uvtrace's own lines."""
        return re.findall(r"^ +at .*", text.rpartition("SyntaxError")[2], re.M)

    def test_stacks_ids_objects_and_options_are_as_they_are_untraced(self) -> None:
        for node in nodes(every=bool(TASKS)):
            self.assertSame(node, SCRIPTS / "observes.js")

    def test_the_permission_model_lets_the_program_run_with_its_tasks(self) -> None:
        script = self.script("app.js", "setTimeout(function first() { console.log(process.permission.has('child')); });")
        option = re.findall(r"--(?:experimental-)?permission\b", self.check(need("node"), "--help").stdout)[0]
        events = self.trace(*WITH_TASKS, "--", need("node"), option, "--allow-fs-read=*", "--no-warnings", script)
        self.assertEqual([(task["function"], text) for task, text in printed_by(events)], [("first", "false")])

    def test_a_snapshot_is_built_untouched_with_one_line_on_what_is_missing(self) -> None:
        script = self.script("app.js", """require('v8').startupSnapshot.setDeserializeMainFunction(
            () => setTimeout(function first() { console.log('hello'); }));""")
        for node in nodes():
            blob = [node, "--snapshot-blob", self.dir / "snapshot.blob"]
            events = self.trace(*WITH_TASKS, "--", *blob, "--build-snapshot", script)
            self.assertEqual(["snapshot" in notice["text"] for notice in of(events, "notice")], [True])
            self.assertTrue(of(events, "run"))
            self.assertEqual(self.check(*blob).stdout, "hello\n")
            self.assertEqual([task["function"] for task, _ in printed_by(self.trace(*WITH_TASKS, "--", *blob))], ["first"])


@with_twins(TWINS)
class Endings(Scripts):
    def holders(self, *command: object, has_tasks: bool = False) -> list[Event]:
        """Interrupts the command, as Ctrl-C does, once it has printed "ready" and gone to sleep."""
        process = self.start(UVTRACE, "record", "-o", self.recording, *(WITH_TASKS if has_tasks else NO_STALLS), "--", *command,
                             cwd=self.dir)
        self.assertTrue(any("ready" in line for line in process.stdout))
        wait_until(lambda: is_asleep(process.pid))
        os.killpg(process.pid, signal.SIGINT)
        process.communicate()
        return [finding for finding in self.report()["findings"] if finding["code"] == "keeps-alive"]

    def test_everything_that_keeps_a_script_alive_is_listed_with_its_line(self) -> None:
        script = SCRIPTS / "leaks.js"
        marks = {number: mark for number, line in enumerate(script.read_text().splitlines(), 1)
                 for mark in re.findall(r"/\* @(.*) \*/", line)}
        for node in nodes(every=bool(TASKS)):
            found = [finding for finding in self.holders(node, script) if finding["file"] == str(script)]
            self.assertEqual({finding["line"] for finding in found}, set(marks))
            for line, mark in marks.items():
                self.assertIn(f"by {mark}", " ".join(finding["message"] for finding in found if finding["line"] == line))

    def test_what_runs_in_an_unreferenced_worker_is_not_blamed(self) -> None:
        script = self.script("app.js", """const { Worker, workerData, parentPort } = require('worker_threads');
            const start = (name) => new Worker(__filename, { workerData: name });
            const started = (worker) => new Promise((resolve) => worker.once('message', () => resolve(worker)));
            if (workerData === 'wanted') setInterval(() => {}, 60000);
            if (workerData === 'inner') setInterval(() => {}, 60000);
            if (workerData === 'unwanted') started(start('inner')).then(() => parentPort.postMessage(0));
            else if (workerData) parentPort.postMessage(0);
            else Promise.all(['wanted', 'unwanted'].map(start).map(started)).then(([, other]) => { other.unref(); console.log('ready'); });""")
        for node in nodes():
            self.assertEqual([(f["line"], f["count"]) for f in self.holders(node, script)], [(2, 1), (4, 1)])

    def test_a_forked_childs_channel_and_a_clusters_server_have_their_lines(self) -> None:
        forks = self.script("forks.js", """if (!process.send) require('child_process').fork(__filename);
            else process.on('message', () => {}), console.log('ready');""")
        cluster = self.script("cluster.js", """if (require('cluster').isPrimary) require('cluster').fork();
            else require('net').createServer().listen(0, '127.0.0.1', () => console.log('ready'));""")
        for node in nodes():
            self.assertEqual(sorted(f["line"] for f in self.holders(node, forks) if "the channel" in f["message"]), [1, 2])
            found = self.holders(node, cluster)
            self.assertEqual([(f["line"], f["severity"]) for f in found if "server of the cluster" in f["message"]], [(2, "note")])
            self.assertEqual([f for f in found if "timer#" in f["message"]], [])

    def test_a_leak_is_a_warning_under_each_test_runner_through_npm(self) -> None:
        (self.dir / "test").mkdir()
        leak = self.script("test/api.js", """(globalThis.it ?? require('node:test'))('leaks', () => new Promise((resolve) => {
              require('http').createServer().listen(0, '127.0.0.1', resolve);
              setInterval(() => {}, 60000);
              setTimeout(() => require('fs').writeSync(1, 'ready\\n'), 300);
            }));""")
        runners = EXTRAS / "test-runners/node_modules/.bin"
        for runner in ["node --test --test-reporter=tap", "mocha", "jest --testRegex api.js"]:
            with self.subTest(runner):
                name, options = (runner + " ").split(" ", 1)
                program = need(name if name == "node" else runners / name)
                self.script("package.json", json.dumps({"scripts": {"test": f"'{program}' {options}"}}))
                found = warnings({"findings": self.holders(need("npm"), "--no-update-notifier", "test")})
                self.assertEqual(sorted((finding["file"], finding["line"]) for finding in found), [(str(leak), 2), (str(leak), 3)])

    def test_a_top_level_await_that_never_settles_is_named(self) -> None:
        script = self.script("app.mjs", "await null;\nawait new Promise(() => {});\n")
        for node in nodes():
            self.record(*WITH_TASKS, "--", node, script, status=13)
            self.assertEqual([(finding["code"], finding["line"]) for finding in warnings(self.report())], [("unsettled-await", 2)])

    def test_bytes_that_process_exit_loses_are_named_at_their_write(self) -> None:
        script = self.script("app.js", """const reader = require('child_process').spawn('sh', ['-c', 'sleep 0.2; cat >/dev/null']);
            reader.stdin.end(Buffer.alloc(5e6));
            if (process.argv[2]) process.exit();""")
        for words, expected in (["exits"], [("ended-in-flight", 2)]), ([], []):
            self.record(*WITH_TASKS, "--", need("node"), script, *words)
            self.assertEqual([(finding["code"], finding["line"]) for finding in warnings(self.report())], expected)

    def test_a_planned_end_lists_its_holders_as_notes(self) -> None:
        handles = self.script("handles.js", "setInterval(() => {}, 60000);\n"
                              "process.once('SIGINT', () => eval(process.argv[2])); console.log('ready');")
        for ending in "process.exit()", "setTimeout(process.exit, 10)", "process.kill(process.pid, 'SIGINT')":
            self.assertEqual([f["severity"] for f in self.holders(need("node"), handles, ending) if f["line"] == 1], ["note"], ending)
        kills = self.script("kills.js", """if (process.send) setInterval(() => {}, 60000), process.send(0);
            else require('child_process').fork(__filename).on('message', function () { setTimeout(() => process.kill(this.pid), 300); });""")
        self.record(*NO_STALLS, "--", need("node"), kills)
        self.assertEqual(warnings(self.report()), [])

    def test_a_udp_socket_that_only_sends_is_no_server(self) -> None:
        script = self.script("app.js", """const [client, sink] = [0, 1].map(() => require('dgram').createSocket('udp4'));
            sink.bind(0, '127.0.0.1', () => client.send('x', sink.address().port, '127.0.0.1', () => sink.close(() => console.log('ready'))));""")
        self.assertEqual([(f["line"], f["severity"]) for f in self.holders(need("node"), script)], [(1, "warning")])

    def test_what_a_package_makes_after_an_await_has_the_line_that_called_it(self) -> None:
        (self.dir / "node_modules").mkdir()
        self.script("node_modules/watch.js", "module.exports = async (path) => { await null; require('fs').watch(path); };")
        script = self.script("app.js", "\nrequire('watch')(__filename).then(() => console.log('ready'));")
        self.assertEqual([(f["file"], f["line"]) for f in self.holders(need("node"), script, has_tasks=True)], [(str(script), 2)])
