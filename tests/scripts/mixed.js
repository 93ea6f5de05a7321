// Timers, a promise, file I/O, a worker thread and a child process, one after another.
"use strict";
const { execFile } = require("node:child_process");
const fs = require("node:fs");
const { Worker, isMainThread } = require("node:worker_threads");

function runChild() {
  execFile(process.execPath, ["-e", "setTimeout(() => console.log('child'), 1)"], (error, output) => {
    console.log(error ?? output.trim(), process.env.NODE_OPTIONS, process.execArgv.length);
    process.exitCode = 4;
  });
}

function afterTimeout() {
  console.log("timeout");
  Promise.resolve().then(() => console.log("promise"));
  process.nextTick(() => console.log("tick"));
  fs.stat(__filename, () => {
    console.log("stat");
    setImmediate(() => {
      console.log("immediate");
      new Worker(__filename).on("exit", runChild);
    });
  });
}

setTimeout(isMainThread ? afterTimeout : () => {}, 5);
