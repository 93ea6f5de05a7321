// Where the loop is: the sentence for this step, the diagram of phases, and the trace around it.
/* global byId, fill, formatCount, formatDuration, lightRow, make */
/* exported drawNow, drawDiagram, drawTrace */
"use strict";

/** Rows are drawn a few hundred at a time, which keeps each step quick. */
const ROWS_IN_BLOCK = 100;

/**
 * @param {Story} story
 * @param {number} index
 */
function drawNow(story, index) {
  const step = story.steps[index];
  const where = [
    `step ${formatCount(index + 1)} of ${formatCount(story.steps.length)}`,
    formatDuration(step.time),
    story.trace.threads[step.thread]?.name,
    step.kind !== "gap" && step.iteration && `iteration ${formatCount(step.iteration)}`,
  ];
  byId("where").textContent = where.filter(Boolean).join(" · ");
  byId("why").textContent = step.why;
}

/**
 * @param {Story} story
 * @param {number} index
 */
function drawDiagram(story, index) {
  const step = story.steps[index];
  const run = story.trace.runs[story.nearestWith(index, "run")?.run ?? -1];
  /** @type {(name: string, className: string, isLit: boolean) => HTMLElement} */
  const box = (name, className, isLit) => {
    const item = make("li", className, make("span", "", name));
    if (isLit && step.kind !== "gap" && step.kind !== "end") item.setAttribute("aria-current", "step");
    return item;
  };
  const isInLoop = step.run !== undefined && step.kind !== "return";
  const boxes = [box(story.isOnWorker(step) ? "a pool worker" : "the program", "outside", !isInLoop)];
  if (run) {
    const looped = run.repeats ? "looped" : "";
    byId("loop-title").textContent = `libuv ${run.version}, ${run.mode.replace("UV_RUN_", "")}`;
    if (run.lead) boxes.push(box("timers, once", "", step.box === -1));
    boxes.push(box("alive?", `outside first ${looped}`, isInLoop && step.box === undefined));
    run.phases.forEach((name, i) => boxes.push(box(name, `${looped} ${i === run.phases.length - 1 ? "last" : ""}`, step.box === i)));
  }
  fill(byId("diagram"), boxes);
}

/**
 * @param {Step} step
 * @param {boolean} isLater
 */
function makeTraceRow(step, isLater) {
  const classes = [step.kind, step.empty && "empty", step.bad && "bad", isLater && "later"];
  const duration = step.duration !== undefined && make("span", "duration", ` ${formatDuration(step.duration)}`);
  const row = make("div", classes.filter(Boolean).join(" "), step.text, duration);
  // The text trace leaves room for a phase's name on each line; here a phase has its own line.
  row.style.setProperty("--indent", `${Math.min(20, step.indent - 8 * Math.floor(step.indent / 14))}ch`);
  return row;
}

/**
 * @param {Story} story
 * @param {Position} position
 * @param {Go} go
 */
function drawTrace(story, position, go) {
  const shown = [...story.steps.keys()].filter((i) => story.isIn(story.steps[i], position.thread));
  const first = Math.max(0, Math.floor(shown.indexOf(position.step) / ROWS_IN_BLOCK) - 1) * ROWS_IN_BLOCK;
  const rows = [];
  let current;
  let thread = story.trace.threads.length > 1 ? NaN : 0;
  for (const index of shown.slice(first, first + 3 * ROWS_IN_BLOCK)) {
    const step = story.steps[index];
    if (step.thread !== thread && step.thread >= 0) rows.push(make("h3", "", story.trace.threads[step.thread].name));
    thread = step.thread;
    const row = makeTraceRow(step, index > position.step);
    row.onclick = () => go({ step: index });
    rows.push(row);
    if (index === position.step) current = row;
  }
  fill(byId("trace"), rows);
  lightRow(current);
}
