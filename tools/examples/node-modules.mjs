// Look for: in this ES module the promise comes before the tick, and in CommonJS the tick comes first
// (see node-queues). Node evaluates a module from inside a promise reaction of its own, so it is
// already draining that queue, and finishes it before it looks at the ticks.
process.nextTick(function tick() {
  console.log("tick");
});
Promise.resolve().then(function reaction() {
  console.log("promise");
});
console.log("end of the module");
