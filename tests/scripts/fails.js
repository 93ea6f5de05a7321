// Ends with an error that nothing catches: fails.js SCENE. With "fixed" after that, it handles the error.
"use strict";
const { execFileSync, spawn } = require("node:child_process");
const fs = require("node:fs");
const net = require("node:net");
const { Worker, isMainThread } = require("node:worker_threads");

const absent = `${__filename}.absent`;
/** @param {unknown} error */
const tell = (error) => console.error(error);
/** @param {import("node:events").EventEmitter} emitter */
const listenIfFixed = (emitter) => process.argv.includes("fixed") && emitter.on("error", tell);

/** @param {() => unknown} work */
function catchIfFixed(work) {
  if (!process.argv.includes("fixed")) return work();
  return Promise.resolve().then(work).catch(tell);
}

/** @type {Record<string, () => unknown>} */
const scenes = {
  thrown() {
    const error = new RangeError("made here\nand thrown elsewhere");
    setTimeout(catchIfFixed, 1, () => {
      throw error; /* @thrown */
    });
  },
  "inside-node": () => catchIfFixed(() => fs.readFileSync(absent)), /* @inside-node */
  rejected: () => catchIfFixed(async () => { await null; throw new TypeError("later"); }), /* @rejected */
  socket: () => listenIfFixed(net.connect(absent)), /* @socket */
  spawn: () => listenIfFixed(spawn(absent)), /* @spawn */
  stream: () => listenIfFixed(fs.createReadStream(absent)), /* @stream */
  json: () => catchIfFixed(() => JSON.parse("{,}")), /* @json */
  "port-taken"() {
    const first = net.createServer().listen(0, "127.0.0.1", () => {
      const { port } = /** @type {net.AddressInfo} */ (first.unref().address());
      listenIfFixed(net.createServer().listen(port, "127.0.0.1")); /* @port-taken */
    });
  },
  worker: () => listenIfFixed(new Worker(__filename)),
  // Each of these has another process's report in its own output.
  child: () => execFileSync(process.execPath, [__filename, "thrown"], { stdio: "pipe" }), /* @child */
  relay: () => spawn(process.execPath, [__filename, "thrown"], { env: {} }).stderr.pipe(process.stderr),
  "shares-stream": () => spawn(process.execPath, [__filename, "thrown"], { env: {}, stdio: "inherit" }),
  heap() {
    for (const kept = []; ; ) kept.push(new Array(1000).fill(0)); /* @heap */
  },
};
if (!isMainThread) throw new Error("in a Worker"); /* @worker */
scenes[process.argv[2]]();
