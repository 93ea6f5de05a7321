// Holds the loop, and then leaves a timer running.
"use strict";

function crunch() {
  for (const until = Date.now() + 200; Date.now() < until; );
}

function forgetInterval() {
  setInterval(() => {}, 60000);
  console.log("hanging");
}

setImmediate(crunch);
setImmediate(forgetInterval);
