// Works out the timeline's slices: exact ones from the steps and the pool's jobs, and for whatever
// is left out, the share of each stretch of time that its lane spent busy or waiting.
/* global formatDuration, formatShare */
/* exported findSlices */
"use strict";

/**
 * @typedef {object} Slice Later ones are drawn over earlier ones.
 * @property {number} start
 * @property {number} end
 * @property {string} colour a custom property of the page's style
 * @property {string} tip
 * @property {string} [label]
 * @property {number} [step]
 * @property {[number, number]} [band] the part of the lane's height that it covers, from the bottom
 */

/**
 * @param {Lane} lane
 * @param {number} sliceTime
 * @returns {Slice[]}
 */
function findShares(lane, sliceTime) {
  return lane.busyShares.flatMap((thousandths, i) => {
    const busy = thousandths / 1000;
    const waiting = lane.waitingShares[i] / 1000;
    const doings = {
      loop: `busy for ${formatShare(busy)} and waiting in poll for ${formatShare(waiting)}`,
      queue: `not empty for ${formatShare(waiting)}`,
      worker: `running jobs for ${formatShare(busy)}`,
    };
    const tip = `${doings[lane.type]} of these ${formatDuration(sliceTime)}`;
    const times = { start: i * sliceTime, end: (i + 1) * sliceTime, tip };
    /** @type {Slice[]} */
    const bands = [
      { ...times, colour: lane.type === "queue" ? "queued" : "wait", band: [Math.min(busy, 1), Math.min(busy + waiting, 1)] },
      { ...times, colour: lane.type === "worker" ? "work" : "accent", band: [0, busy] },
    ];
    return bands.filter(({ band = [0, 0] }) => band[1] > band[0]);
  });
}

/**
 * Inside uv_run, a thread is busy from each step to its next, unless it is in poll.
 * @param {Story} story
 * @param {Slice[][]} lanes
 */
function addBusyTime(story, lanes) {
  /** @type {(Slice | undefined)[]} */
  const open = [];
  for (const step of story.steps) {
    const slice = open[step.thread];
    if (slice) slice.end = step.time;
    if (step.run === undefined || step.kind === "gap" || step.kind === "return") {
      open[step.thread] = undefined;
    } else if (!slice) {
      const begun = { start: step.time, end: step.time, colour: "accent", tip: "busy in the loop" };
      lanes[story.trace.threads[step.thread].lane ?? -1]?.push(begun);
      open[step.thread] = begun;
    }
  }
}

/**
 * @param {Story} story
 * @param {Slice[][]} lanes
 * @param {string[]} kinds
 */
function addSteps(story, lanes, kinds) {
  story.steps.forEach((step, index) => {
    const lane = story.trace.threads[step.thread]?.lane ?? -1;
    if (step.duration === undefined || !kinds.includes(step.kind) || story.trace.lanes[lane]?.type !== "loop") return;
    const colour = step.waits ? "wait" : step.bad ? "bad" : "accent";
    const label = step.text.replace(/ +/g, " ");
    const tip = `${label} (${formatDuration(step.duration)})`;
    lanes[lane].push({ start: step.time, end: step.time + step.duration, colour, label, tip, step: index });
  });
}

/**
 * @param {Job[]} jobs
 * @param {Slice[][]} lanes
 */
function addJobs(jobs, lanes) {
  for (const { name, queue, worker, asked, start, end } of jobs) {
    const queued = `${name} queued for ${formatDuration(start - asked)}`;
    const ran = `${name} ran for ${formatDuration(end - start)}`;
    lanes[queue]?.push({ start: asked, end: start, colour: "queued", label: queued, tip: queued });
    lanes[worker]?.push({ start, end, colour: "work", label: ran, tip: ran });
  }
}

/**
 * @param {Story} story
 * @returns {Slice[][]} for each lane
 */
function findSlices(story) {
  const { trace } = story;
  const isWhole = (/** @type {Lane} */ lane) => !(lane.type === "loop" ? trace.stepsLeftOut + trace.stepsFolded : trace.jobsLeftOut);
  const lanes = trace.lanes.map((lane) => (isWhole(lane) ? [] : findShares(lane, trace.sliceTime)));
  addBusyTime(story, lanes);
  addSteps(story, lanes, ["poll"]);
  addSteps(story, lanes, ["callback", "task", "call"]);
  addJobs(trace.jobs, lanes);
  for (const { lane, start, end } of trace.gc.pauses) {
    const label = `garbage collection for ${formatDuration(end - start)}`;
    lanes[lane]?.push({ start, end, colour: "good", label, tip: label });
  }
  return lanes;
}
