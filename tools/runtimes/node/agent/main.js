// The agent watches Node's own queues, from modules that a program cannot require.
//
// It uses no async hook: with one, Node adds frames to error stacks and symbols to promises. And it
// wraps none of the user's functions, so they never run with one of the agent's on the stack.

if (!probe.calibrate()) throw new Error('the stack cannot be read');
watchTimers();
watchServers();
watchWorkers();
if (hasTasks) {
  watchScripts();
  watchTicks();
  watchImmediates();
  watchMicrotasks();
  watchPromises();
}
