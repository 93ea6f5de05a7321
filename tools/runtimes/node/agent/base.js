// What the agent's files share. embed.sh joins them into one function, with this file first.
//
// The program may replace any built-in function, so those that are needed later are taken now.
'use strict';

const { defineProperty, getOwnPropertySymbols, getPrototypeOf, hasOwn, setPrototypeOf } = Object;
const { apply, deleteProperty } = Reflect;
const { startsWith } = String.prototype;
const { BuiltinModule, internalBinding } = loadInternal('internal/bootstrap/realm');
const { enqueueMicrotask } = internalBinding('task_queue');

// As in src/event/tasks.h, with each state already in its place among a record's flags.
const TIMEOUT = 1, INTERVAL = 2, IMMEDIATE = 3, TICK = 4, MICROTASK = 7, WORKER = 9, SELF = 10, SERVER = 11;
const WAITING = 0 << 5, QUEUED = 1 << 5, TAKEN = 2 << 5, CANCELLED = 3 << 5;
const UNREFERENCED = 1 << 8;

/** A subclass adds its private fields to the object that it is given. */
class Guest {
  /** @param {object} host */
  constructor(host) {
    return host;
  }
}

/** Keeps a value in an object of Node's, where no reflection or console.log can see it. */
class Note extends Guest {
  /** @type {any} */
  #value;

  /** @param {object} host */
  static read(host) {
    return #value in host ? host.#value : undefined;
  }

  /**
   * @param {object} host
   * @param {any} value
   */
  static write(host, value) {
    (#value in host ? host : new Note(host)).#value = value;
  }
}

/**
 * Does what an assignment would have done, had no setter stood in its way.
 * @param {object} object
 * @param {PropertyKey} key
 * @param {unknown} value
 */
function define(object, key, value) {
  const plain = { __proto__: null, value, writable: true, enumerable: true, configurable: true };
  defineProperty(object, key, plain);
}

/**
 * Reports each assignment of `key` to `object`, or to an heir that does not have it yet.
 * @param {object} object
 * @param {PropertyKey} key
 * @param {(target: any, value: any) => void} listener
 */
function onAssignment(object, key, listener) {
  const accessor = {
    __proto__: null,
    configurable: true,
    get() {},
    /** @param {unknown} value */
    set(value) {
      define(this, key, value);
      listener(this, value);
    },
  };
  defineProperty(object, key, accessor);
}

/**
 * Reports each use of a method. A wrapper would be a frame in the stack of an error that it throws.
 * @param {any} prototype
 * @param {PropertyKey} key
 * @param {(target: any) => void} listener
 */
function onMethodUse(prototype, key, listener) {
  const method = prototype[key];
  const accessor = {
    __proto__: null,
    get() {
      if (this !== prototype) listener(this);
      return method;
    },
  };
  defineProperty(prototype, key, accessor);
}

/**
 * Waits for one of Node's modules. To require it would change what the program has loaded.
 * @param {string} name
 * @param {(exports: any) => void} listener
 */
function whenLoaded(name, listener) {
  const module = BuiltinModule.map.get(name);
  if (module.loaded) listener(module.exports);
  else onAssignment(module, 'loaded', () => listener(module.exports));
}
