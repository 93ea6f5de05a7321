// Ends too early, unless it is given "fixed". The other awaits are left waiting on purpose.
"use strict";
const fs = require("node:fs");
const { EventEmitter, once } = require("node:events");

/** @param {string} path */
function size(path) {
  return new Promise((resolve) => {
    fs.stat(path, (error, stats) => {
      if (!error) resolve(stats.size);
      else if (process.argv.includes("fixed")) resolve(0);
    });
  });
}

async function main() {
  console.log(await size(`${__filename}.absent`)); /* @unsettled-await */
}
main();

const jobs = new EventEmitter();
(async function consume() {
  for (;;) await once(jobs, "job");
})();
jobs.emit("job");

(async function shutDown() {
  await once(process, "SIGTERM");
})();

/** @type {NodeJS.Timeout | undefined} */
let deadline;
async function giveUp() {
  await new Promise((resolve) => (deadline = setTimeout(resolve, 60000)));
}
Promise.race([giveUp(), "done"]).then(() => clearTimeout(deadline));
