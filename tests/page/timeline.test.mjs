// Reads the timelines that test_export.py has exported to $EXPORTS with Chrome DevTools' engine.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
// @ts-expect-error The package has no types for this file.
import { polyfillDOMRect } from "@paulirish/trace_engine/analyze-trace.mjs";
import { TraceModel } from "@paulirish/trace_engine";

polyfillDOMRect();

/** @param {string} name */
async function read(name) {
  const { traceEvents } = JSON.parse(readFileSync(`${process.env.EXPORTS}/${name}.json`, "utf8"));
  const model = TraceModel.Model.createWithAllHandlers();
  await model.parse(traceEvents);
  const data = model.parsedTrace()?.data;
  assert.ok(data);
  const threads = [...data.Renderer.processes.values()].flatMap((process) => [...process.threads.values()]);
  /** @type {string[]} */
  const paths = [];
  for (const event of threads.flatMap((thread) => thread.entries)) {
    const names = [];
    for (let node = data.Renderer.entryToNode.get(event) ?? null; node; node = node.parent) names.unshift(node.entry.name);
    paths.push(names.join("/"));
  }
  return { traceEvents, data, threads, paths };
}

test("callbacks nest in phases, and phases in iterations", async () => {
  const { paths } = await read("cycle");
  const count = (/** @type {string} */ path) => paths.filter((other) => other === path).length;
  assert.equal(count("uv_run/iteration"), 1000);
  assert.equal(count("uv_run/iteration/poll"), 1000);
  assert.equal(count("uv_run/iteration/idle/on_patterned_idle"), 1000);
  assert.equal(count("uv_run/iteration/idle/on_patterned_idle/uv_ref"), 333);
});

test("a request flows through its worker's track to its callback", async () => {
  const { traceEvents, data, threads, paths } = await read("fs");
  assert.ok(threads.some((thread) => thread.name === "pool worker 1"));
  assert.ok(paths.includes("uv_run/iteration/poll/on_open/uv_fs_read"));
  assert.deepEqual(
    data.Flows.flows.map((flow) => flow.map((event) => event.name).join(" ")),
    ["open", "read", "close", "stat"].map((op) => `uv_fs_${op} ${op} on_${op}`),
  );
  const counters = traceEvents.filter((/** @type {{ph: string}} */ event) => event.ph === "C");
  assert.deepEqual([counters[0].args.requests, counters.at(-1).args.requests], [1, 0]);
});
