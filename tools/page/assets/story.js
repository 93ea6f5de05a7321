// Moves through the steps, and adds up what is true at one of them.
/* exported Story, formatDuration */
"use strict";

/** @param {number} ns */
function formatDuration(ns) {
  const units = ["ns", "µs", "ms", "s"];
  let unit = 0;
  for (; ns >= 1000 && unit < units.length - 1; unit++) ns /= 1000;
  return `${ns.toFixed(unit && ns < 10 ? 1 : 0)} ${units[unit]}`;
}

class Story {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.sortLanes();
    // Each thread's steps are in order already, and the sort is stable.
    this.steps = trace.steps.sort((a, b) => a.time - b.time);
  }

  /** Loops stay as they came, and the workers follow them in order of number. */
  sortLanes() {
    const { lanes, steps } = this.trace;
    const workers = lanes.filter((name) => name.includes("pool worker"));
    workers.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    const sorted = [...lanes.filter((name) => !workers.includes(name)), ...workers];
    const places = lanes.map((name) => sorted.indexOf(name));
    for (const item of steps.flatMap((step) => (step.work ? [step, step.work] : [step]))) item.lane = places[item.lane];
    this.trace.lanes = sorted;
  }

  /**
   * The nearest step of that unit in that direction, or the first or last step if there is none.
   * @param {number} from
   * @param {string} unit "step", "callback", "phase" or "iteration"
   * @param {number} direction 1 or -1
   */
  next(from, unit, direction) {
    let at = from + direction;
    while (unit !== "step" && this.steps[at] && this.steps[at].kind !== unit) at += direction;
    return Math.max(0, Math.min(this.steps.length - 1, at));
  }

  /**
   * The last step that has begun by then.
   * @param {number} time
   * @param {(step: Step) => boolean} accept
   */
  at(time, accept) {
    return Math.max(0, this.steps.findLastIndex((step) => step.time <= time && accept(step)));
  }

  /** @param {number} index */
  moment(index) {
    const now = this.steps[index];
    /** @type {Map<string, Change>} */
    const live = new Map();
    const output = [];
    let place;
    let run = this.steps.find((step) => step.run !== undefined)?.run;
    for (const step of this.steps.slice(0, index + 1)) {
      for (const change of step.changes ?? []) {
        if (change.state === "ended") live.delete(change.id);
        else live.set(change.id, change);
      }
      if (step.kind === "output") output.push(step.text.replace(/^2?> /, ""));
      if (step.file !== undefined) place = step;
      run = step.run ?? run;
    }
    const loop = now.run === undefined ? undefined : this.trace.runs[now.run].loop;
    const objects = [...live.values()].filter(
      (object) => object.pid === now.pid && (loop === undefined || object.loop === loop),
    );
    return {
      step: now,
      objects,
      output,
      place: place ?? this.steps.find((step) => step.file !== undefined),
      // The line is lit only while the program's own code is running.
      isInCode: place === now || (now.kind === "output" && place?.lane === now.lane),
      run: run === undefined ? undefined : this.trace.runs[run],
    };
  }
}
