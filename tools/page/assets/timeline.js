// The zoomable timeline: a lane for each loop and worker, and a line from a request to its callback.
/* global byId, formatDuration */
/* exported Timeline */
"use strict";

const LANE_HEIGHT = 20;
const AXIS_HEIGHT = 18;
const LABEL_WIDTH = 150;

class Timeline {
  /**
   * @param {Story} story
   * @param {(index: number) => void} goTo
   */
  constructor(story, goTo) {
    this.story = story;
    this.goTo = goTo;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.whole = Math.max(story.trace.duration, 1000);
    this.start = 0;
    this.span = this.whole;
    this.index = 0;
    this.listen();
  }

  listen() {
    let dragged = 0;
    this.canvas.addEventListener("wheel", (event) => {
      if (event.offsetX < LABEL_WIDTH) return; // over the labels, the wheel scrolls the lanes
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 400), this.timeAt(event.offsetX));
    });
    this.canvas.onpointerdown = () => (dragged = 0);
    this.canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      dragged += Math.abs(event.movementX);
      this.start -= this.timeAt(event.movementX) - this.timeAt(0);
      this.draw();
    };
    this.canvas.onclick = (event) => {
      if (dragged > 3) return;
      const lane = Math.floor((event.offsetY - AXIS_HEIGHT) / LANE_HEIGHT);
      const time = this.timeAt(event.offsetX + 2);
      const work = this.story.steps.findLastIndex((step) => step.work?.lane === lane && step.work.start <= time);
      this.goTo(work >= 0 ? work : this.story.at(time, (step) => lane < 0 || step.lane === lane));
    };
    window.addEventListener("resize", () => this.draw());
  }

  /** @param {number} x */
  timeAt(x) {
    return this.start + ((x - LABEL_WIDTH) / (this.canvas.clientWidth - LABEL_WIDTH - 8)) * this.span;
  }

  /** @param {number} time */
  xOf(time) {
    return LABEL_WIDTH + ((time - this.start) / this.span) * (this.canvas.clientWidth - LABEL_WIDTH - 8);
  }

  /**
   * @param {number} factor above 1 zooms out
   * @param {number} around the time that stays in its place
   */
  zoom(factor, around = this.story.steps[this.index].time) {
    const span = Math.max(200, Math.min(this.whole, this.span * factor));
    this.start = around - ((around - this.start) * span) / this.span;
    this.span = span;
    this.draw();
  }

  /** @param {number} index */
  show(index) {
    const time = this.story.steps[index].time;
    this.index = index;
    if (time < this.start || time > this.start + this.span) this.start = time - this.span / 2;
    this.draw();
  }

  /** @param {string} name */
  use(name) {
    this.pen.fillStyle = this.pen.strokeStyle = this.style?.getPropertyValue(`--${name}`) ?? "";
  }

  /**
   * @param {number} lane
   * @param {number} start
   * @param {number} end
   * @param {string} colour
   * @param {string} label
   */
  drawSlice(lane, start, end, colour, label) {
    if (end < this.start || start > this.start + this.span) return;
    const left = Math.max(LABEL_WIDTH, this.xOf(start));
    const width = Math.max(2, Math.min(this.canvas.clientWidth, this.xOf(end)) - left);
    const top = AXIS_HEIGHT + lane * LANE_HEIGHT;
    this.use(colour);
    this.pen.fillRect(left, top + 2, width, LANE_HEIGHT - 4);
    this.use(colour === "wait" ? "ink" : "on-accent");
    if (width > 40) this.pen.fillText(label.slice(0, width / 6.5), left + 4, top + 14);
  }

  /** @param {Step} step */
  drawWork(step) {
    if (!step.work) return;
    const { lane, asked, start, end } = step.work;
    /** @type {(lane: number) => number} */
    const middle = (which) => AXIS_HEIGHT + (which + 0.5) * LANE_HEIGHT;
    this.drawSlice(lane, start, end, "work", step.text.split(":")[0]);
    this.use("work");
    this.pen.globalAlpha = Math.abs(step.time - this.story.steps[this.index].time) < 1 ? 1 : 0.35;
    this.pen.beginPath();
    this.pen.moveTo(this.xOf(asked), middle(step.lane));
    this.pen.lineTo(this.xOf(start), middle(lane));
    this.pen.moveTo(this.xOf(end), middle(lane));
    this.pen.lineTo(this.xOf(step.time), middle(step.lane));
    this.pen.stroke();
    this.pen.globalAlpha = 1;
  }

  drawLabels() {
    const { pen, canvas } = this;
    this.use("panel");
    pen.fillRect(0, 0, LABEL_WIDTH - 1, canvas.height);
    this.use("faint");
    this.story.trace.lanes.forEach((name, lane) =>
      pen.fillText(name, 10, AXIS_HEIGHT + lane * LANE_HEIGHT + 14, LABEL_WIDTH - 16),
    );
    pen.fillText(`from ${formatDuration(this.start)}`, 10, 12);
    for (let x = LABEL_WIDTH; x < canvas.clientWidth - 60; x += 140) {
      pen.fillRect(x, 3, 1, 12);
      pen.fillText(`+${formatDuration(this.timeAt(x) - this.start)}`, x + 4, 12);
    }
  }

  draw() {
    const { pen, canvas, story } = this;
    const height = AXIS_HEIGHT + story.trace.lanes.length * LANE_HEIGHT + 4;
    this.start = Math.max(0, Math.min(this.whole - this.span, this.start));
    this.style = getComputedStyle(canvas);
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    canvas.dataset.span = String(this.span);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    for (const step of story.steps) {
      if (step.kind === "poll" || step.kind === "skip")
        this.drawSlice(step.lane, step.time, step.time + (step.duration ?? 0), "wait", step.text);
    }
    for (const step of story.steps) {
      if (step.kind === "callback" || step.kind === "call")
        this.drawSlice(step.lane, step.time, step.time + (step.duration ?? 0), step.bad ? "bad" : "accent", step.text);
      this.drawWork(step);
    }
    this.use("bad");
    for (const finding of story.trace.findings) pen.fillRect(this.xOf(finding.start_ns) - 3, AXIS_HEIGHT - 5, 6, 6);
    this.use("ink");
    pen.fillRect(this.xOf(story.steps[this.index].time), AXIS_HEIGHT - 4, 1.5, height);
    this.drawLabels();
  }
}
