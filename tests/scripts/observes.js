// Prints all that a script could notice of something that watches its tasks.
"use strict";
const hooks = require("node:async_hooks");
const fs = require("node:fs");

/** @param {string} where */
function look(where) {
  console.log(where, hooks.executionAsyncId(), new Error().stack);
}

/** @returns {Promise<void>} */
async function overflow() {
  await overflow();
}

async function main() {
  look("script");
  process.nextTick(look, "tick");
  queueMicrotask(() => look("microtask"));
  const reaction = Promise.resolve("reaction").then(look);
  console.log(reaction, Reflect.ownKeys(reaction));
  await reaction;
  look("await");
  await new Promise((resolve) => console.log(Reflect.ownKeys(setImmediate(() => resolve(look("immediate"))))));
  await new Promise((resolve) => console.log(Reflect.ownKeys(setTimeout(() => resolve(look("timeout"))))));
  await new Promise((resolve) => fs.stat(".", () => resolve(look("stat"))));
  await overflow().catch((error) => console.log(error.name));
  console.log(process.env.NODE_OPTIONS, process.execArgv, Object.keys(require.cache), module);
  console.log(Reflect.ownKeys(Object.getPrototypeOf(module)), Reflect.ownKeys(globalThis).length);
  console.log(Reflect.get(process, "moduleLoadList").toSorted().join());
  console.log(queueMicrotask, process.getActiveResourcesInfo());
}

main().then(() => setImmediate(() => JSON.parse("{")));
