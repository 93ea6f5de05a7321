// Look for: the timer is due after 1 ms, but runs only when the ticks stop, 100 ms later. Node drains
// its ticks and promises to the end before it returns to libuv, so a queue that refills itself
// starves the loop. With setImmediate in place of nextTick, each step would get its own iteration.
"use strict";

function step(/** @type {number} */ left) {
  const until = performance.now() + 10;
  while (performance.now() < until);
  if (left > 1) process.nextTick(step, left - 1);
  else console.log("the last tick");
}

setImmediate(function start() {
  setTimeout(function due() {
    console.log("the timer");
  }, 1);
  process.nextTick(step, 10);
});
