// Timeouts and intervals. Node keeps them in linked lists, through one small module: a timer is
// appended when it starts, and removed when it is cleared or is about to run.

/**
 * Node's latest interval that will never be due. It has one to stand for each server of a cluster's
 * worker, whose socket is in the primary process.
 * @type {object | null}
 */
let endlessInterval = null;

/** Without `hasTasks`, only timers that keep the loop alive are recorded, and not their runs. */
function watchTimers() {
  const list = loadInternal('internal/linkedlist');
  const { TIMEOUT_MAX, Timeout, kRefed } = loadInternal('internal/timers');
  const { append, remove, peek } = list;
  const { ref, unref } = Timeout.prototype;
  // A timer's note is its task's id, or this. Sockets restart their own timers at each write.
  const NODES_OWN = -1;

  /** @param {any} timer */
  const flagsOf = (timer) =>
    (timer._repeat ? INTERVAL : TIMEOUT) | WAITING | (timer[kRefed] ? 0 : UNREFERENCED);

  /** @param {any} timer */
  function schedule(timer) {
    // Above the caller: this function, append, Node's insert and setTimeout.
    const id = probe.schedule(flagsOf(timer), timer._onTimeout, 4, timer._idleTimeout);
    Note.write(timer, id || NODES_OWN);
    if (!id && timer._repeat === TIMEOUT_MAX) endlessInterval = timer;
  }

  list.append = (/** @type {object} */ timers, /** @type {any} */ timer) => {
    append(timers, timer);
    if ((hasTasks || timer[kRefed]) && !Note.read(timer)) schedule(timer);
  };

  list.remove = (/** @type {any} */ timer) => {
    remove(timer);
    const id = Note.read(timer);
    if (!(id > 0)) return;
    const runs = !timer._destroyed && timer._onTimeout;
    if (runs && hasTasks) probe.begin(id, flagsOf(timer), 0);
    if (runs && timer._repeat) return;
    if (!runs || !hasTasks) probe.change(id, runs ? TAKEN : CANCELLED);
    Note.write(timer, 0);
  };

  // Node looks at the list again as soon as a timer has run.
  if (hasTasks) {
    list.peek = (/** @type {object} */ timers) => {
      endTask();
      return peek(timers);
    };
  }

  /** @param {any} timer */
  function noteReference(timer) {
    const id = Note.read(timer);
    if (id > 0) probe.change(id, flagsOf(timer));
    else if (timer[kRefed] && !timer._destroyed && timer._idleNext) schedule(timer);
    return timer;
  }

  const methods = {
    ref() {
      return noteReference(apply(ref, this, []));
    },
    unref() {
      return noteReference(apply(unref, this, []));
    },
  };
  Timeout.prototype.ref = methods.ref;
  Timeout.prototype.unref = methods.unref;
}
