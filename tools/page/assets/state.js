// What is true at a step: the live handles and requests, the timers, the task queues and the output.
/* global byId, fill, formatCount, formatDuration, make, plural */
/* exported drawObjects, drawQueues, drawOutput */
"use strict";

const OUTPUT_ROWS = 300;

/** @type {(name: string, state: string, className?: string) => HTMLElement} */
const makePair = (name, state, className = "") => make("li", className, make("span", "", name), make("span", "", state));

/**
 * @param {LiveObject[]} objects
 * @param {Live} live
 */
function makeObjectRows(objects, { moreHolders, moreOthers, runtimesOwn, inProcess }) {
  /** @type {(holds: boolean, more: number) => Child[]} */
  const makeRows = (holds, more) => [
    ...objects
      .filter((object) => Boolean(object.holds) === holds)
      .map(({ name, state, queued }) => makePair(name, state, `${holds ? "holds" : ""} ${queued ? "queued" : ""}`)),
    more && make("li", "faint", `and ${inProcess ? "at least " : ""}${formatCount(more)} more`),
  ];
  /** @type {(title: string, rows: Child[]) => Child[]} */
  const group = (title, rows) => (rows.some(Boolean) ? [make("li", "group", title), ...rows] : []);
  const own = runtimesOwn && make("li", "faint", `${formatCount(runtimesOwn)} of the runtime's own`);
  return [
    ...group("Keeping the loop alive", makeRows(true, moreHolders)),
    ...group("Not keeping it alive", [...makeRows(false, moreOthers), own]),
    inProcess && make("li", "faint", `The whole process has ${formatCount(inProcess)}.`),
  ];
}

/**
 * @param {Trace} trace
 * @param {State} state
 * @param {number} time
 */
function drawObjects(trace, state, time) {
  const live = trace.live[state.live ?? -1];
  const objects = live?.listed.map((index) => trace.objects[index]) ?? [];
  const items = live ? makeObjectRows(objects, live) : [];
  fill(byId("objects"), items.some(Boolean) ? items : [make("li", "faint", "none")]);

  const timers = objects.flatMap(({ name, due }) => (due === undefined ? [] : [{ name, wait: due - time }]));
  timers.sort((a, b) => a.wait - b.wait);
  byId("timers-part").hidden = !timers.length;
  fill(
    byId("timers"),
    timers.map(({ name, wait }) => makePair(name, wait > 0 ? `due in ${formatDuration(wait)}` : "due now")),
  );
}

/**
 * @param {Trace} trace
 * @param {State} state
 */
function drawQueues(trace, state) {
  const queues = trace.queues[state.queues ?? -1];
  byId("queues-part").hidden = !queues;
  const items = (queues ?? []).map(({ name, count, first }) => {
    const more = count > first.length && make("span", "faint", `and ${formatCount(count - first.length)} more`);
    return make("li", count ? "" : "faint", make("b", "", name), ...first.map((task) => make("span", "chip", task)), more);
  });
  fill(byId("queues"), items);
}

/**
 * @param {Story} story
 * @param {number} printed
 * @param {Go} go
 */
function drawOutput(story, printed, go) {
  const panel = byId("output");
  const rows = [];
  let shownUpTo = 0;
  const noteMissing = (/** @type {number} */ upTo) =>
    upTo > shownUpTo && rows.push(make("p", "faint", `(${plural(upTo - shownUpTo, "line")} not shown)`));
  for (const line of story.trace.output.filter(({ number }) => number <= printed).slice(-OUTPUT_ROWS)) {
    noteMissing(line.number - 1);
    const row = make("div", line.isError ? "bad" : "", line.text || " ");
    row.onclick = () => go({ step: story.atOutput(line.number) });
    rows.push(row);
    shownUpTo = line.number;
  }
  noteMissing(printed);
  fill(panel, story.trace.hasSource ? rows : [make("p", "faint", "The output was left out with --no-source.")]);
  panel.scrollTop = panel.scrollHeight;
}
