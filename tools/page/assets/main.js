// Holds the reader's position, and redraws the page when it changes.
/* global Controls, FindingCards, SourcePanel, Story, Timeline, byId, describeOmissions, drawDiagram, drawNow, drawObjects,
   drawOutput, drawOverview, drawQueues, drawTrace, findLesson, readAddress, writeAddress */
"use strict";

/** A recording with more steps than this is too long to walk through without an overview first. */
const STEPS_OF_A_SHORT_RECORDING = 500;

class Page {
  /** @param {Trace} trace */
  constructor(trace) {
    /** @type {Go} */
    this.go = (change) => this.move(change);
    this.story = new Story(trace);
    this.lesson = findLesson(trace);
    this.position = readAddress(this.story, this.firstPosition());
    this.source = new SourcePanel(trace);
    this.cards = new FindingCards(this.story, this.go);
    this.timeline = new Timeline(this.story, this.go, (index) => this.cards.open(index, trace.findings[index].place));
    this.controls = new Controls(this.story, this.position, this.go, this.timeline);
    this.prefersDark = matchMedia("(prefers-color-scheme: dark)");
    this.prefersDark.onchange = () => this.draw();
    window.onhashchange = () => this.move(readAddress(this.story, this.firstPosition()));

    document.title = `uvtrace: ${trace.command}`;
    byId("command").textContent = trace.command;
    byId("lesson").hidden = !this.lesson;
    byId("lesson-text").textContent = this.lesson;
    byId("left-out").textContent = describeOmissions(trace);
    drawOverview(this.story, this.cards, this.go);
  }

  /** @returns {Position} */
  firstPosition() {
    const { steps, trace } = this.story;
    const isLong = steps.length > STEPS_OF_A_SHORT_RECORDING || trace.stepsLeftOut + trace.stepsFolded > STEPS_OF_A_SHORT_RECORDING;
    const wentWrong = trace.findings.some(({ severity }) => severity !== "note");
    const view = !this.lesson && (isLong || wentWrong) ? "overview" : "steps";
    return { view, step: 0, thread: -1, finding: -1, place: undefined, speed: 1, theme: "" };
  }

  /**
   * A new step lights its own line again. One on another thread takes the stepping with it.
   * @param {Partial<Position>} change
   */
  move(change) {
    const { position, story } = this;
    Object.assign(position, change.step === undefined ? {} : { place: undefined }, change);
    if (!story.isIn(story.steps[position.step], position.thread)) position.thread = story.steps[position.step].thread;
    this.draw();
    writeAddress(position);
    // In one column, the source may be far from the link that was followed.
    if (change.place) byId("source-panel").scrollIntoView({ block: "nearest" });
  }

  drawSteps() {
    const { story, position, go } = this;
    const step = story.steps[position.step];
    const state = story.states[position.step];
    drawNow(story, position.step);
    this.cards.drawBesideSteps(position.finding);
    drawDiagram(story, position.step);
    drawTrace(story, position, go);
    // A step with no line of its own, such as a line of output, lights none.
    const near = story.nearestWith(position.step, "file");
    this.source.draw(position.place ?? near ?? {}, Boolean(position.place) || near === step);
    drawObjects(story.trace, state, step.time + (step.kind === "gap" ? (step.duration ?? 0) : 0));
    drawQueues(story.trace, state);
    drawOutput(story, state.printed, go);
  }

  draw() {
    const { view, theme, step } = this.position;
    document.documentElement.dataset.theme = theme || (this.prefersDark.matches ? "dark" : "light");
    byId("overview").hidden = view !== "overview";
    byId("steps").hidden = byId("now").hidden = view !== "steps";
    this.controls.draw();
    this.timeline.show(this.story.steps[step].time);
    if (view === "steps") this.drawSteps();
  }
}

new Page(JSON.parse(byId("data").textContent ?? "")).draw();
