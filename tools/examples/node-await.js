// Look for: an async function runs at once, as far as its first await. Each part after an await is a
// task of its own, which runs in whichever libuv callback settled the promise: none for a value that
// is ready, timers for the sleep, and poll for the file.
"use strict";
const fs = require("node:fs/promises");
const timers = require("node:timers/promises");

async function steps() {
  console.log("before any await");
  await "ready";
  console.log("after a value");
  await timers.setTimeout(20);
  console.log("after a sleep");
  await fs.access(__filename);
  console.log("after a file");
}

steps().catch(console.error);
console.log("end of the script");
