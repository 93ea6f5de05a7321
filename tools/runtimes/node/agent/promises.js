// Promise reactions and awaits, through V8's promise hooks.
//
// Each `then` and `await` makes a promise whose parent is the one waited for. The reaction is queued
// when the parent settles, and runs between the child's `before` and `after` hooks.

const PENDING = 0, FULFILLED = 1;

/** The note on a promise. */
class PromiseNote {
  // As a child: the task that will settle it, until that has run.
  id = 0;
  kind = 0;
  // The places of its two handlers: 0 for none, 1 for a built-in function.
  onFulfilled = 0;
  onRejected = 0;
  handler = 0; // the one that will run
  /** @type {PromiseNote | null} */
  nextSibling = null;

  // As a parent: the reactions that wait for it, in order.
  /** @type {PromiseNote | null} */
  firstChild = null;
  /** @type {PromiseNote | null} */
  lastChild = null;
}

/**
 * A parent whose resolve function was called last. V8 says so before the promise changes, and it may
 * yet stay pending, to follow another.
 * @type {object | null}
 */
let lastResolved = null;

/**
 * Gives the state of a reaction whose parent has settled. With no handler for that outcome, none of
 * the user's code will run.
 * @param {PromiseNote} child
 * @param {number} parentState
 */
function chooseHandler(child, parentState) {
  child.handler = parentState === FULFILLED ? child.onFulfilled : child.onRejected;
  if (!child.handler) child.id = 0;
  return child.handler ? QUEUED : CANCELLED;
}

function queueSettledReactions() {
  if (!lastResolved) return;
  const state = probe.promiseState(lastResolved);
  const parent = Note.read(lastResolved);
  lastResolved = null;
  if (state === PENDING) return;
  for (let child = parent.firstChild, next; child; child = next) {
    next = child.nextSibling;
    child.nextSibling = null;
    if (child.id) probe.change(child.id, chooseHandler(child, state));
  }
  parent.firstChild = parent.lastChild = null;
}

function endTask() {
  queueSettledReactions();
  probe.end();
}

/** @param {object} promise */
function noteOf(promise) {
  let note = Note.read(promise);
  if (!note) Note.write(promise, (note = new PromiseNote()));
  return note;
}

/**
 * To await what is not a promise, V8 first makes one to hold it. That looks just like an await, until
 * it is resolved before it has run. The await that follows then takes its task over.
 * @type {InitListener}
 */
function onReactionMade(promise, parent, parentState, id, kind, onFulfilled, onRejected) {
  queueSettledReactions();
  const child = noteOf(promise);
  const holder = Note.read(parent);
  const takesOver = holder !== undefined && holder.id < 0;
  child.id = takesOver ? -holder.id : id;
  child.kind = kind;
  child.onFulfilled = onFulfilled;
  child.onRejected = onRejected;
  if (takesOver) holder.id = 0;

  const state = parentState === PENDING ? WAITING : chooseHandler(child, parentState);
  if (state === WAITING) {
    const note = noteOf(parent);
    if (note.lastChild) note.lastChild.nextSibling = child;
    else note.firstChild = child;
    note.lastChild = child;
  }
  if (takesOver && state !== WAITING) probe.change(child.id, state);
  return takesOver || state === CANCELLED ? 0 : kind | state;
}

/** @param {object} promise */
function onResolved(promise) {
  queueSettledReactions();
  const note = Note.read(promise);
  if (!note) return;
  if (note.id > 0) note.id = -note.id;
  if (note.firstChild) lastResolved = promise;
}

/** @param {object} promise */
function beforeReaction(promise) {
  queueSettledReactions();
  const note = Note.read(promise);
  if (!note || note.id <= 0) return probe.end();
  probe.begin(note.id, note.kind, note.handler > 1 ? note.handler : 0);
  note.id = 0; // if the handler returns a promise, V8 runs a job of its own for this one
}

function watchPromises() {
  probe.setPromiseHook(onReactionMade, onResolved, beforeReaction, endTask, Promise.prototype);
}
