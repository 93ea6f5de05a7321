// Ways for a script to hold up its loop. The first argument picks one; "fixed" picks its cure.
"use strict";
const childProcess = require("node:child_process");
const crypto = require("node:crypto");
const fs = require("node:fs");
const { promisify } = require("node:util");
const v8 = require("node:v8");
const vm = require("node:vm");

const [scene, variant] = process.argv.slice(2);
const isFixed = variant === "fixed";
const SLOW_MS = 250;

/** @param {number} ms */
function deadline(ms) {
  const end = Date.now() + ms;
  return () => Date.now() >= end;
}

/** @param {number} n */
function addUp(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0; /* @inlined */
  return sum;
}

/** @param {number} n */
function viaWrapper(n) {
  return addUp(n) + 1;
}

/** @param {number} n */
function repeatSum(n) {
  return viaWrapper(n) ^ 1;
}

/** @param {string} text */
function matches(text) {
  return /^(x+x+)+y/.test(text); /* @regexp */
}

/** @param {string} text */
function parse(text) {
  return JSON.parse(text); /* @json */
}

function sleep() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, SLOW_MS); /* @wait */
}

function runChild() {
  childProcess.execSync(`sleep ${SLOW_MS / 1000}`); /* @child */
}

// A module whose one function, f, counts its argument down to 0.
const COUNT_DOWN = "0061736d0100000001050160017f0003020100070501016600000a10010e000340200041016b22000d000b0b";
const { WebAssembly } = /** @type {any} */ (globalThis);
const wasm = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(COUNT_DOWN, "hex"))).exports;

function countDown() {
  wasm.f(5e7); /* @wasm */
}

/** Each of these runs in a callback of its own. */
function stalls() {
  for (let i = 0; i < 1e5; i++) repeatSum(3);
  const text = JSON.stringify(Array.from({ length: 2e4 }, (_, i) => i + 0.5));
  const steps = [() => repeatSum(3e7), () => matches("x".repeat(21)), () => parse(text), sleep, runChild, countDown];
  (function next() {
    const step = steps.shift();
    const isOver = deadline(SLOW_MS);
    if (step) setTimeout(() => {
      do step();
      while (!isOver());
      next();
    }, 2);
  })();
}

async function retry() {
  const isOver = deadline(2 * SLOW_MS);
  const pause = isFixed ? () => new Promise((resolve) => setTimeout(resolve, 20)) : Promise.resolve.bind(Promise);
  while (!isOver()) await pause(); /* @microtasks */ /* @before-the-loop */
}

function tick(isOver = deadline(2 * SLOW_MS)) {
  if (!isOver()) (isFixed ? setTimeout : process.nextTick)(() => tick(isOver)); /* @ticks */
}

async function oneLongTask() {
  await null;
  for (const isOver = deadline(2 * SLOW_MS); !isOver(); ); /* @one-task */
}

function collect() {
  v8.setFlagsFromString("--expose-gc");
  const collectAll = vm.runInNewContext("gc");
  for (const isOver = deadline(isFixed ? 0 : 2 * SLOW_MS); !isOver(); ) collectAll(); /* @gc-pause */
}

function readOften(rounds = 10) {
  for (let i = 0; i < 150 && !isFixed; i++) fs.readFileSync(__filename); /* @sync-io */
  if (rounds > 1) fs.stat(__filename, () => readOften(rounds - 1));
}

function fillPool() {
  for (let i = 0; i < (isFixed ? 1 : 4); i++) promisify(crypto.pbkdf2)("", "", 1e5, 64, "sha512"); /* @culprit */
  crypto.pbkdf2("", "", 1, 8, "sha1", () => {}); /* @pool-wait */
}

/** @type {Record<string, () => unknown>} */
const scenes = {
  stalls,
  microtasks: () => setTimeout(retry, 1),
  "before-the-loop": () => [setTimeout(() => {}, 1), retry()],
  "nothing-waits": retry,
  ticks: () => setTimeout(tick, 1),
  "one-task": () => setTimeout(oneLongTask, 1),
  "gc-pause": () => setTimeout(collect, 1),
  "sync-io": () => setImmediate(readOften),
  "pool-wait": fillPool,
};
scenes[scene]();
