// Look for: after the script, and after each timer or immediate, Node runs every tick and then every
// promise reaction. A tick that a reaction adds waits until no reaction is left. None of this is a
// phase of libuv's: it all happens inside one callback, or before the loop has started.
"use strict";

function scheduleBoth(/** @type {string} */ from) {
  Promise.resolve().then(function reaction() {
    console.log(`${from}: promise`);
    process.nextTick(function lateTick() {
      console.log(`${from}: tick from the promise`);
    });
  });
  queueMicrotask(function microtask() {
    console.log(`${from}: microtask`);
  });
  process.nextTick(function tick() {
    console.log(`${from}: tick`);
  });
}

scheduleBoth("script");
setImmediate(function first() {
  scheduleBoth("first immediate");
});
setImmediate(function second() {
  console.log("second immediate");
});
