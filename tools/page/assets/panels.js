// Draws one moment. Text from the program only ever goes in through textContent.
/* global formatDuration */
/* exported Panels, byId */
"use strict";

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @param {Element | undefined} row */
function lightRow(row) {
  if (!(row instanceof HTMLElement) || !row.parentElement) return;
  const panel = row.parentElement;
  const top = row.offsetTop - panel.scrollTop;
  row.classList.add("current");
  if (top < 40 || top > panel.clientHeight - 60) panel.scrollTop = row.offsetTop - panel.clientHeight / 3;
}

/**
 * @param {string} id
 * @param {HTMLElement[]} items
 */
function fillList(id, items) {
  byId(id).replaceChildren(...(items.length ? items : [make("li", "faint", "none")]));
}

class Panels {
  /**
   * @param {Story} story
   * @param {(index: number) => void} goTo
   */
  constructor(story, goTo) {
    this.story = story;
    this.trace = story.trace;
    this.goTo = goTo;
    this.shownFile = -2;
    document.title = `uvtrace: ${this.trace.command}`;
    byId("command").textContent = this.trace.command;
    this.drawFindings();
    this.drawOmissions();
  }

  drawFindings() {
    const items = this.trace.findings.map((finding) => {
      const title = make("strong", finding.severity === "note" ? "" : "bad", `${finding.severity}: ${finding.code}`);
      const button = make("button", "", title, `${finding.message} Fix: ${finding.fix}`);
      button.onclick = () => this.goTo(this.story.at(finding.start_ns, (step) => step.pid === finding.pid));
      return make("li", "", button);
    });
    fillList("findings", items);
  }

  drawOmissions() {
    const { lost, leftOut, objectLimit } = this.trace;
    byId("left-out").textContent = [
      lost && `${lost.toLocaleString("en")} events were lost while recording.`,
      leftOut &&
        `${leftOut.toLocaleString("en")} steps are left out; the start, the end, the slowest iterations and the findings are kept.`,
      objectLimit && `At most ${objectLimit} objects are listed at once.`,
    ]
      .filter(Boolean)
      .join(" ");
  }

  /** @param {number} index */
  draw(index) {
    const moment = this.story.moment(index);
    const { step, run } = moment;
    byId("why").textContent = step.why;
    byId("where").textContent = [
      `step ${index + 1} of ${this.story.steps.length}`,
      formatDuration(step.time),
      this.trace.lanes[step.lane],
      step.iteration && `iteration ${step.iteration.toLocaleString("en")}`,
    ]
      .filter(Boolean)
      .join(" · ");
    this.drawDiagram(step, run);
    this.drawTrace(index);
    this.drawSource(moment.place, moment.isInCode);
    this.drawObjects(moment.objects, step.time);
    const output = this.trace.hasSource ? moment.output.slice(-500) : ["Left out with --no-source."];
    byId("output").replaceChildren(...output.map((line) => make("div", "", line || " ")));
    byId("output").scrollTop = byId("output").scrollHeight;
  }

  /**
   * @param {Step} step
   * @param {Run | undefined} run
   */
  drawDiagram(step, run) {
    /** @type {(name: string, className: string, isLit: boolean) => HTMLElement} */
    const box = (name, className, isLit) => {
      const item = make("li", className, make("span", "", name));
      if (isLit) item.setAttribute("aria-current", "step");
      return item;
    };
    const boxes = [box("the program", "outside", step.run === undefined || step.kind === "return")];
    if (run) {
      const looped = run.repeats ? "looped" : "";
      byId("loop-title").textContent = `libuv ${run.version}, ${run.mode.replace("UV_RUN_", "")}`;
      if (run.lead) boxes.push(box("timers, once", "", step.box === -1));
      const isAsking = step.run !== undefined && step.box === undefined && step.kind !== "return";
      boxes.push(box("alive?", `outside first ${looped}`, isAsking));
      run.phases.forEach((name, i) =>
        boxes.push(box(name, `${looped} ${i === run.phases.length - 1 ? "last" : ""}`, step.box === i)),
      );
    }
    byId("diagram").replaceChildren(...boxes);
  }

  /** @param {number} index */
  drawTrace(index) {
    const first = Math.max(0, Math.floor(index / 100) * 100 - 100);
    const rows = this.story.steps.slice(first, first + 300).map((step, i) => {
      // The text trace leaves room for a phase's name on each line; here a phase has its own line.
      const indent = step.indent - 8 * Math.floor(step.indent / 14);
      const classes = [step.kind, step.empty && "empty", step.bad && "bad", first + i > index && "later"];
      const row = make("div", classes.filter(Boolean).join(" "), step.text);
      row.style.setProperty("--indent", `${indent}ch`);
      if (step.duration && step.kind !== "call") row.append(make("span", "faint", `  ${formatDuration(step.duration)}`));
      row.onclick = () => this.goTo(first + i);
      return row;
    });
    byId("trace").replaceChildren(...rows);
    lightRow(rows[index - first]);
  }

  /**
   * @param {Step | undefined} place
   * @param {boolean} isInCode
   */
  drawSource(place, isInCode) {
    const panel = byId("source");
    const file = place?.file ?? -1;
    const text = this.trace.sources[file];
    if (file !== this.shownFile) {
      const missing = this.trace.hasSource ? "There is no source for this code." : "Left out with --no-source.";
      const rows = (text ? text.replace(/^\uFEFF/, "").split(/\r?\n/) : []).map((line, i) => {
        const row = make("div", "", line);
        row.dataset.line = String(i + 1);
        return row;
      });
      panel.replaceChildren(...(text ? rows : [make("div", "faint", missing)]));
      byId("source-title").textContent = this.trace.files[file]?.split("/").pop() ?? "Source";
      this.shownFile = file;
    }
    panel.querySelector(".current")?.classList.remove("current");
    if (text && isInCode) lightRow(panel.children[(place?.line ?? 0) - 1]);
  }

  /**
   * @param {Change[]} objects
   * @param {number} time
   */
  drawObjects(objects, time) {
    /** @type {(name: string, state: string, className: string) => HTMLElement} */
    const item = (name, state, className) => make("li", className, make("span", "", name), make("span", "", state));
    objects.sort((a, b) => Number(b.holds) - Number(a.holds));
    fillList(
      "objects",
      objects.map(({ name, state, holds }) => item(name, holds ? `${state}: keeps it alive` : state, holds ? "holds" : "")),
    );
    const timers = objects.flatMap(({ name, due }) => (due === undefined ? [] : [{ name, wait: due - time }]));
    timers.sort((a, b) => a.wait - b.wait);
    fillList(
      "timers",
      timers.map(({ name, wait }) => item(name, wait > 0 ? `due in ${formatDuration(wait)}` : "due now", "")),
    );
  }
}
