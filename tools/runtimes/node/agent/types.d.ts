// The parameters of the function that embed.sh wraps the agent's files in.

/** Loads any of Node's own modules. */
declare function loadInternal(name: string): any;

/** Not 0 under `run` and `record --tasks`. */
declare const hasTasks: number;

declare function queueMicrotask(callback: () => void): void;

/** Returns the flags to schedule the task `id` with, or 0 if it is not to be. */
type InitListener = (
  promise: object,
  parent: object,
  parentState: number,
  id: number,
  kind: number,
  onFulfilled: number,
  onRejected: number,
) => number;

/** The native functions. A place is a number that stands for a function, a file and a line. */
declare const probe: {
  /** Learns how to read this thread's stack. Returns 0 if it cannot. */
  calibrate(): number;
  /**
   * Records a task with the line that is scheduling it, and returns its id, or 0 if it is Node's own.
   * `nodesCalls` is how many frames lie above a script that has asked for it directly.
   * For a tick of Node's own that a line of the user's has caused, it returns minus that place.
   */
  schedule(flags: number, callback: unknown, nodesCalls: number, delayMs: number): number;
  /** Until the running tick ends, what Node makes is put down to this place. */
  carry(site: number): void;
  /** Records a task that never runs, and returns its id, which is a new one if `id` is 0. */
  hold(id: number, flags: number, site: number): number;
  change(id: number, flags: number): void;
  /** Ends the running task too. `place` is that of its function, if that has changed, or 0. */
  begin(id: number, kind: number, place: number): void;
  beginScript(file: string): void;
  /** Ends the running task, if there is one. */
  end(): void;
  promiseState(promise: object): number;
  /** `init` is called for each `then` and `await` of the user's, and the others for every promise. */
  setPromiseHook(init: InitListener, resolve: Function, before: Function, after: Function, plainPrototype: object): void;
  /** The user's innermost place on the stack or, with `orPackages`, a package's if that is nearer. */
  callerPlace(orPackages: number): number;
  /** For the handle that has just begun to listen. Returns 0 if none has. */
  setServerOrigin(site: number, innermost: number): number;
};
