"""Real programs: each behaves as it does untraced, follows the diagram, and gets no false alarm."""

import json
import os
import pty
import re
import select
import signal

from harness import EXTRAS, SOURCE, UVTRACE, Case, call, missing, need, of, texts, wait_until, warnings

SCRIPTS = SOURCE / "tests/scripts"
NEOVIM = ["-u", "NONE", "-i", "NONE", "-n"]


def built_in_node():
    node = need("node")
    if call(node, "-p", "process.config.variables.node_shared_libuv").stdout != "false\n":
        missing("a node with libuv built in")
    return node


def shared_node():
    return need(EXTRAS / "node/bin/node")


def lua_with_luv():
    lua = need("lua5.1")
    return missing("lua-luv") if call(lua, "-e", "require 'luv'").returncode else lua


def placed(events):
    return [(e["text"], e.get("phase")) for e in of(events, "output")]


class Programs(Case):
    def assertSound(self):
        self.uvtrace("diagram", self.recording)
        report = self.report()
        self.assertEqual(warnings(report), [])
        # An installed program's breach of a rule would only be a note.
        rules = re.findall(r"^### `(.*)`", (SOURCE / "docs/findings-rules.md").read_text(), re.M)
        self.assertEqual([finding for finding in report["findings"] if finding["code"] in rules], [])

    def same_as_untraced(self, *command, scrub=lambda text: text, **options):
        plain = call(*command, cwd=self.dir, **options)
        # On a busy machine any callback can take 50 ms.
        traced = self.record("--check", "--stall", "1s", "--", *command, cwd=self.dir, status=plain.returncode, **options)
        self.assertEqual((scrub(traced.stdout), traced.stderr), (scrub(plain.stdout), plain.stderr))
        self.assertSound()
        return self.events()

    def check_node(self, node):
        events = self.same_as_untraced(node, SCRIPTS / "mixed.js", env={"NODE_OPTIONS": "--no-deprecation"})
        self.assertEqual(placed(events)[:5], [("timeout", "timers"), ("tick", "timers"), ("promise", "timers"),
                                              ("stat", "poll"), ("immediate", "check")])
        self.assertEqual(texts(events)[5:], ["child --no-deprecation 0"])
        timers = {(e["pid"], e["loop"]) for e in of(events, "callback", function="node::Environment::RunTimers")}
        self.assertEqual((len(timers), len({pid for pid, _ in timers})), (3, 2))
        self.assertEqual(os.listdir(self.dir), ["trace.uvt"])
        self.assertFalse(os.path.exists(f"/tmp/perf-{events[0]['pid']}.map"))
        text = self.show()
        self.assertRegex(text, r"timers +setTimeout/setInterval callbacks \(timer#\d\).*\n +> timeout")
        self.assertRegex(text, r"fs callback \(fs#\d+\)")
        self.assertLess(text[:text.index("uv_run")].count("\n"), 10)
        self.assertIn("node::Environment::InitializeLibuv", self.show("--all"))

    def test_node_with_libuv_built_in(self):
        self.check_node(built_in_node())

    def test_node_with_a_shared_libuv(self):
        self.check_node(shared_node())

    def check_javascript_stacks(self, node):
        process = self.start(UVTRACE, "record", "-o", self.recording, "--", node, SCRIPTS / "stall.js")
        self.assertEqual(process.stdout.readline(), "hanging\n")
        wait_until(lambda: '"open":true' in call(UVTRACE, "show", "--json", "--phase", "poll", "--object", "timer",
                                                 self.recording).stdout)
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(), 143)
        found = {f["code"]: (f["function"], f["file"], f["line"]) for f in warnings(self.report())}
        self.assertEqual(found, {"stall": ("crunch", str(SCRIPTS / "stall.js"), 5),
                                 "keeps-alive": ("forgetInterval", str(SCRIPTS / "stall.js"), 9)})

    def test_findings_name_javascript_with_libuv_built_in(self):
        self.check_javascript_stacks(built_in_node())

    def test_findings_name_javascript_with_a_shared_libuv(self):
        self.check_javascript_stacks(shared_node())

    def test_the_javascript_examples(self):
        need("node")
        self.assertEqual([line for line in placed(self.trace("node-order")) if line[0].startswith("I/O")],
                         [("I/O callback: immediate", "check"), ("I/O callback: timeout", "timers")])
        self.record("node-pool")
        self.assertIn(("pool-wait", "checkFile"), [(f["code"], f["function"]) for f in warnings(self.report())])
        self.record("node-pool", env={"UV_THREADPOOL_SIZE": "5"})
        self.assertNotIn("pool-wait", [f["code"] for f in warnings(self.report())])
        for path, count in [(os.environ["PATH"], 6), (str(self.dir), 0)]:
            listed = json.loads(self.uvtrace("examples", "--json", env={"PATH": path}).stdout)
            self.assertEqual(sum(example["name"].startswith("node-") for example in listed), count)

    def test_an_http_server_under_load_accounts_for_every_connection(self):
        wrk = need("wrk")
        server = self.start(UVTRACE, "record", "--stall", "1s", "-o", self.recording, "--", shared_node(),
                            SCRIPTS / "server.js", stdin=-1)
        load = self.check(wrk, "-t1", "-c20", "-d2s", f"http://127.0.0.1:{int(server.stdout.readline())}/").stdout
        self.assertNotRegex(load, "Socket errors|Non-2xx")
        connections = int(server.communicate()[0])
        self.assertEqual(server.returncode, 0)
        report = self.report()
        counts = {c["kind"]: c["count"] for c in report["loops"][0]["callbacks"]}
        self.assertEqual((counts["connection"], report["lost"]), (connections, 0))
        self.assertGreaterEqual(counts["read"], int(re.search(r"(\d+) requests in", load)[1]))
        # A shutdown that the close cancelled ends in this phase too.
        closed = of(self.events("--object", "tcp", "--phase", "closing"), "callback", kind="close")
        self.assertEqual(sorted(e["object"] for e in closed), sorted(f"tcp#{n + 1}" for n in range(connections + 1)))
        self.assertSound()
        self.uvtrace("export", "-o", self.dir / "server.html", self.recording)
        self.assertLess((self.dir / "server.html").stat().st_size, 4_000_000)

    def assertTicked(self, events, last):
        self.assertEqual(placed(events), [("tick 1", "timers"), ("tick 2", "timers"), ("tick 3", "timers"), last])

    def test_neovim(self):
        command = [need("nvim"), *NEOVIM, "--headless", "-c", f"luafile {SCRIPTS}/timers.lua", "-c", "quit"]
        self.assertTicked(self.same_as_untraced(*command), ("access", "poll"))

    def test_interactive_neovim(self):
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        editor = self.start(UVTRACE, "record", "--stall", "1s", "-o", self.recording, "--", need("nvim"), *NEOVIM, "note",
                            stdin=slave, stdout=slave, stderr=slave, cwd=self.dir, env={**os.environ, "TERM": "xterm"})
        os.close(slave)
        screen = b""
        while b"note" not in screen:
            self.assertTrue(select.select([master], [], [], 30)[0])
            screen += os.read(master, 65536)
        os.write(master, b"ityped\x1c\x0e:wq\r")
        self.assertEqual(editor.wait(30), 0)
        self.assertEqual((self.dir / "note").read_text(), "typed\n")
        self.assertTrue(of(self.events(), "callback", kind="read"))
        self.assertSound()

    def test_lua_with_luv(self):
        self.assertTicked(self.same_as_untraced(lua_with_luv(), SCRIPTS / "timers.lua"), ("access", "poll"))

    def test_a_handle_that_luv_made_has_its_creation_stack(self):
        self.start(UVTRACE, "record", "--stall", "1s", "-o", self.recording, "--", lua_with_luv(), SCRIPTS / "hang.lua")
        wait_until(lambda: "keeps-alive" in call(UVTRACE, "report", self.recording).stdout)
        finding, = self.report()["findings"]
        self.assertIn("luv", finding["stack"][0]["function"])
        self.assertIn("lua_pcall", [frame["function"] for frame in finding["stack"]])

    def test_python_with_uvloop(self):
        if call(need("/usr/bin/python3"), "-c", "import uvloop").returncode:
            missing("python3-uvloop")
        events = self.same_as_untraced("/usr/bin/python3", SCRIPTS / "timers.py")
        self.assertEqual(texts(events), ["tick 1", "tick 2", "tick 3", "echo"])
        self.assertGreaterEqual(len(of(events, "callback", kind="timer")), 3)
        self.assertEqual(len(of(events, "callback", kind="connection")), 1)

    def test_ctest(self):
        (self.dir / "CTestTestfile.cmake").write_text('add_test(good "true")\nadd_test(bad "false")\n')
        events = self.same_as_untraced(need("/usr/bin/ctest"), scrub=lambda text: re.sub(r"[\d.]+ sec", "", text))
        self.assertEqual([(e["status"], e["phase"]) for e in of(events, "callback", kind="exit")], [(0, "poll"), (1, "poll")])
