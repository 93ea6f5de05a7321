// Node refs one handle of its own for as long as any Worker keeps the loop alive. So each Worker is
// recorded as a task that waits until the Worker has ended.

/**
 * One of the symbols that Node keeps to itself.
 * @param {object} object
 * @param {string} name
 */
function findSymbol(object, name) {
  const symbols = getOwnPropertySymbols(object);
  for (let i = 0; i < symbols.length; i++) if (symbols[i].description === name) return symbols[i];
  return name;
}

function watchWorkers() {
  const FIRST_ID = 2 ** 48; // beyond those that the probe counts out
  const { isMainThread, threadId } = internalBinding('worker');
  if (!isMainThread) probe.hold(FIRST_ID + threadId, SELF | WAITING | UNREFERENCED, 0);

  /** @type {(handle: any, flags: number) => void} */
  const change = (handle, flags) => probe.change(FIRST_ID + handle?.threadId, flags);

  whenLoaded('internal/worker', ({ Worker }) => {
    const { prototype } = internalBinding('worker').Worker;
    onMethodUse(prototype, 'startThread', (handle) => {
      probe.hold(FIRST_ID + handle.threadId, WORKER | WAITING, probe.callerPlace(0));
    });
    onMethodUse(prototype, 'ref', (handle) => change(handle, WAITING));
    onMethodUse(prototype, 'unref', (handle) => change(handle, WAITING | UNREFERENCED));
    onMethodUse(Worker.prototype, findSymbol(Worker.prototype, 'kDispose'), (worker) => {
      change(worker[findSymbol(worker, 'kHandle')], CANCELLED);
    });
  });
}
