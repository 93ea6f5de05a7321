// The overview: findings, busy time, the slowest iterations and the costliest callbacks. Every figure
// is a total over the whole recording.
/* global asSentence, byId, fill, formatCount, formatDuration, formatShare, make, makeLink, makePlaceLink, plural */
/* exported drawOverview, describeOmissions */
"use strict";

/**
 * @param {string} id
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
function fillTable(id, headings, rows) {
  const makeRow = (/** @type {string} */ tag, /** @type {Child[]} */ cells) =>
    make("tr", "", ...cells.map((cell) => make(tag, "", cell)));
  const body = make("tbody", "", ...rows.map((cells) => makeRow("td", cells)));
  fill(byId(id), rows.length ? [make("thead", "", makeRow("th", headings)), body] : [make("caption", "faint", "There are none.")]);
}

/**
 * @param {number} time
 * @param {number} whole
 */
function makeBar(time, whole) {
  const share = Math.min(1, time / Math.max(whole, 1));
  const bar = make("span", "bar", `${formatDuration(time)} (${formatShare(share)})`);
  bar.style.setProperty("--share", `${share * 100}%`);
  return bar;
}

/**
 * @param {Story} story
 * @param {Go} go
 */
function drawBusyTime(story, go) {
  const { lanes, threads, duration } = story.trace;
  const rows = lanes.map((lane, index) => {
    const thread = lane.isShared ? -1 : threads.findIndex((other) => other.lane === index);
    const follow = () => go({ view: "steps", thread, step: story.at(0, (step) => step.thread === thread) });
    const name = thread >= 0 ? makeLink(follow, lane.name) : lane.name;
    const waiting = formatDuration(lane.waiting);
    if (lane.type === "queue") return [name, "", `${waiting} not empty`, ""];
    const busy = lane.isShared ? formatDuration(lane.busy) : makeBar(lane.busy, duration);
    return lane.type === "loop" ? [name, busy, waiting, formatCount(lane.iterations)] : [name, busy, "", ""];
  });
  fillTable("busy", ["Thread", "Busy", "Waiting", "Iterations"], rows);
}

/**
 * @param {Story} story
 * @param {CallbackTime} callback
 * @param {number} step that its link leads to
 * @param {Go} go
 */
function makeCallbackName(story, { name, place }, step, go) {
  const link = place.file !== undefined && makePlaceLink(story.trace, place, () => go({ view: "steps", step, place }));
  return make("span", "", name, link && " ", link);
}

/**
 * @param {Story} story
 * @param {Go} go
 */
function drawSlowest(story, go) {
  const hasSeveralLoops = story.trace.lanes.filter(({ type }) => type === "loop").length > 1;
  const rows = story.trace.slowest.map((slow) => {
    const step = story.atMoment(slow);
    const name = `${slow.isLead ? "before " : ""}iteration ${formatCount(slow.number)}`;
    const thread = story.trace.threads.find(({ pid, tid }) => hasSeveralLoops && pid === slow.pid && tid === slow.tid);
    return [
      make("span", "", makeLink(() => go({ view: "steps", step }), name), make("span", "faint", ` ${thread?.name ?? ""}`)),
      formatDuration(slow.worked),
      slow.callback && make("span", "", makeCallbackName(story, slow.callback, step, go), `, ${formatDuration(slow.callback.time)}`),
    ];
  });
  fillTable("slowest", ["Iteration", "Busy", "Longest callback"], rows);
}

/**
 * @param {Story} story
 * @param {Go} go
 */
function drawCallbacks(story, go) {
  const rows = story.trace.callbacks.map((callback) => {
    const { place, count, time, worst } = callback;
    const step = story.at(0, (other) => other.file === place.file && other.line === place.line);
    return [makeCallbackName(story, callback, step, go), formatDuration(time), formatCount(count), formatDuration(worst)];
  });
  fillTable("callbacks", ["Callback", "Total", "Calls", "Worst"], rows);
}

/** @param {Trace} trace */
function describeOmissions({ lost, stepsLeftOut }) {
  const sentences = [
    lost && `The recorder lost ${plural(lost, "event")}.`,
    stepsLeftOut && `The page leaves out ${plural(stepsLeftOut, "step")}; its totals and timeline cover the whole recording.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

/**
 * @param {Story} story
 * @param {FindingCards} cards
 * @param {Go} go
 */
function drawOverview(story, cards, go) {
  const { duration, ending, lanes, gc } = story.trace;
  const iterations = lanes.reduce((sum, lane) => sum + lane.iterations, 0);
  const summary = `The recording covers ${formatDuration(duration)} and ${plural(iterations, "iteration")}.`;
  const pauses = ` Garbage collection took ${formatDuration(gc.time)} in ${plural(gc.count, "pause")}, at worst ${formatDuration(gc.worst)}.`;
  fill(byId("summary"), [summary, gc.count && pauses, ending && make("b", "bad", ` ${asSentence(ending)}`)]);
  fill(byId("all-findings"), cards.makeCards(() => true));
  drawBusyTime(story, go);
  drawSlowest(story, go);
  drawCallbacks(story, go);
}
