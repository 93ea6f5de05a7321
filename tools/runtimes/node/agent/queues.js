// Ticks, immediates and the functions given to queueMicrotask.

/** Several of Node's queues are FixedQueues. That of ticks is known by its first item. */
function watchTicks() {
  const { prototype } = loadInternal('internal/fixed_queue');
  const { async_id_symbol } = internalBinding('symbols');
  const { push, shift } = prototype;

  /** @this {object} */
  function shiftTick() {
    const tick = apply(shift, this, []);
    const id = tick && Note.read(tick);
    endTask();
    if (id > 0) probe.begin(id, TICK, 0);
    else if (id) probe.carry(-id);
    return tick;
  }

  /** @type {object | undefined} */
  let ticks;
  prototype.push = function (/** @type {any} */ item) {
    if (!ticks && item && hasOwn(item, async_id_symbol)) define((ticks = this), 'shift', shiftTick);
    // Above the caller: this function and nextTick.
    const id = this === ticks && probe.schedule(TICK | QUEUED, item.callback, 2, 0);
    if (id) Note.write(item, id);
    apply(push, this, [item]);
  };
}

/**
 * Just before an immediate runs, Node stores it on top of its stack of asynchronous resources. That
 * slot is empty each time, so the assignment reaches the array's prototype.
 */
function watchImmediateRuns() {
  const { Immediate } = loadInternal('internal/timers');
  const resources = internalBinding('async_wrap').execution_async_resources;
  const slots = setPrototypeOf({}, getPrototypeOf(resources));
  /** @type {(stack: unknown, resource: any) => void} */
  const onRun = (_, resource) => {
    if (!resource || getPrototypeOf(resource) !== Immediate.prototype) return;
    const id = Note.read(resource);
    endTask();
    if (id) probe.begin(id, IMMEDIATE, 0);
  };
  // It is deeper than the second slot only if a callback runs the loop again.
  for (let slot = 0; slot < 8; slot++) onAssignment(slots, slot, onRun);
  setPrototypeOf(resources, slots);
}

function watchImmediates() {
  const { immediateQueue } = loadInternal('internal/timers');
  const { append, remove } = immediateQueue;
  let isWatchingRuns = false; // that slows every tick, so it waits until it is needed

  immediateQueue.append = function (/** @type {any} */ immediate) {
    apply(append, this, [immediate]);
    // Above the caller: this function, Immediate's constructor and setImmediate.
    const id = probe.schedule(IMMEDIATE | QUEUED, immediate._onImmediate, 3, 0);
    if (!id) return;
    Note.write(immediate, id);
    if (!isWatchingRuns) watchImmediateRuns();
    isWatchingRuns = true;
  };

  immediateQueue.remove = function (/** @type {any} */ immediate) {
    apply(remove, this, [immediate]);
    const id = Note.read(immediate);
    if (id) probe.change(id, CANCELLED);
  };
}

/** The function goes between two microtasks of the agent's, so that its stack stays as it is. */
function watchMicrotasks() {
  const original = globalThis.queueMicrotask;
  globalThis.queueMicrotask = function queueMicrotask(callback) {
    queueSettledReactions();
    const id = typeof callback === 'function' && probe.schedule(MICROTASK | QUEUED, callback, 1, 0);
    if (id) enqueueMicrotask(() => probe.begin(id, MICROTASK, 0));
    original(callback);
    if (id) enqueueMicrotask(endTask);
  };
}
