// Puts the steps in order, and finds the one that a key, a click or a finding leads to.
/* global asSentence */
/* exported Story */
"use strict";

class Story {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    // Each thread's steps are in order already, and the sort is stable.
    const sorted = [...trace.steps, ...this.makeQueueSteps()].sort((a, b) => a.time - b.time);
    this.steps = [...this.dropStepsInGaps(sorted), this.makeLastStep()];
    this.states = this.findStates();
  }

  /** @returns {Step[]} */
  makeQueueSteps() {
    const byState = new Map(this.trace.steps.filter((step) => step.kind !== "gap").map((step) => [step.state, step]));
    return this.trace.queueSteps.flatMap((step) => {
      const around = byState.get(step.inside);
      if (!around) return [];
      const { thread, run, iteration, box, indent } = around;
      return [{ ...step, kind: "queue", thread, run, iteration, box, indent: indent + 2 }];
    });
  }

  /**
   * A task may have its own step and go on into a gap. What it schedules there belongs to the gap.
   * @param {Step[]} steps
   */
  dropStepsInGaps(steps) {
    /** @type {Step[]} */
    const before = [];
    return steps.filter((step) => {
      if (step.kind === "queue") return before[step.thread]?.kind !== "gap";
      before[step.thread] = step;
      return true;
    });
  }

  /** @returns {Step} */
  makeLastStep() {
    const { ending, duration, states, lastState } = this.trace;
    const why = asSentence(ending || "the recording ends");
    states.push(lastState);
    return { kind: "end", time: duration, thread: -1, indent: 0, text: "end of the recording", why, state: states.length - 1 };
  }

  /** A step that changes nothing has the state of the one before it on its thread. */
  findStates() {
    /** @type {Map<number, State>} */
    const latest = new Map();
    let printed = 0;
    return this.steps.map((step) => {
      const own = this.trace.states[step.state ?? -1];
      const before = latest.get(step.thread);
      const state = own ?? { ...before, printed: Math.max(printed, before?.printed ?? 0) };
      // A gap's state is from its end, which the other threads have not reached yet.
      if (step.kind !== "gap") printed = Math.max(printed, state.printed);
      latest.set(step.thread, state);
      return state;
    });
  }

  /**
   * @param {Step} step
   * @param {number} thread or -1 for any
   */
  isIn(step, thread) {
    return thread < 0 || step.thread === thread;
  }

  /**
   * The nearest step of that unit in that direction, or the thread's first or last if there is none.
   * Phases and iterations are those of the current loop, even when all threads are followed.
   * @param {Position} position
   * @param {string} unit "step", "callback", "phase" or "iteration"
   * @param {number} direction 1 or -1
   */
  next({ step: from, thread }, unit, direction) {
    const staysInLoop = (unit === "phase" || unit === "iteration") && this.steps[from].run !== undefined;
    const within = staysInLoop ? this.steps[from].thread : thread;
    let found = from;
    for (let at = from + direction; this.steps[at]; at += direction) {
      const step = this.steps[at];
      if (!this.isIn(step, within)) continue;
      found = at;
      const isUnit = step.kind === unit || (unit === "callback" && step.kind === "task");
      if (unit === "step" || isUnit || step.kind === "gap") break;
    }
    return found;
  }

  /**
   * The last step that has begun by then, among the first of these kinds of step that has any.
   * @param {number} time
   * @param {...((step: Step) => boolean)} kinds
   */
  at(time, ...kinds) {
    for (const accept of [...kinds, () => true]) {
      const last = this.steps.findLastIndex((step) => step.time <= time && accept(step));
      const found = last >= 0 ? last : this.steps.findIndex(accept);
      if (found >= 0) return found;
    }
    return 0;
  }

  /** @param {Moment} moment */
  atMoment({ time, pid, tid }) {
    const threadOf = (/** @type {Step} */ step) => this.trace.threads[step.thread];
    // A worker's step stands for the moment only while it lasts; after that, the loop says more.
    const isOver = (/** @type {Step} */ step) => this.isOnWorker(step) && step.time + (step.duration ?? 0) < time;
    const isInProcess = (/** @type {Step} */ step) => threadOf(step)?.pid === pid && (step.kind !== "note" || Boolean(step.bad)) && !isOver(step);
    return this.at(
      time,
      (step) => isInProcess(step) && threadOf(step).tid === tid && step.time <= time,
      (step) => isInProcess(step) && !this.isOnWorker(step),
    );
  }

  /** @param {Step} step */
  isOnWorker(step) {
    return this.trace.lanes[this.trace.threads[step.thread]?.lane ?? -1]?.type === "worker";
  }

  /**
   * The step at which a line of output was printed, or the gap that holds it.
   * @param {number} number
   */
  atOutput(number) {
    const own = this.steps.findIndex((step, i) => step.kind === "output" && this.states[i].printed === number);
    return own >= 0 ? own : this.states.findIndex((state) => state.printed >= number);
  }

  /**
   * The nearest step that has this member: this one, an earlier one of its thread, or any.
   * @param {number} index
   * @param {"run" | "file"} member
   */
  nearestWith(index, member) {
    const { thread } = this.steps[index];
    return (
      this.steps.findLast((step, i) => i <= index && step[member] !== undefined && this.isIn(step, thread)) ??
      this.steps.find((step) => step[member] !== undefined)
    );
  }
}
