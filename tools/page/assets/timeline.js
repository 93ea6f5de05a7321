// Draws the zoomable timeline, and answers the pointer on it.
/* global byId, findSlices, formatDuration */
/* exported Timeline */
"use strict";

const LANE_HEIGHT = 20;
const AXIS_HEIGHT = 20;
const SLICES_OF_A_SPARSE_LANE = 200;

class Timeline {
  /**
   * @param {Story} story
   * @param {Go} go
   * @param {(index: number) => void} openFinding
   */
  constructor(story, go, openFinding) {
    this.story = story;
    this.go = go;
    this.openFinding = openFinding;
    this.lanes = findSlices(story);
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.style = getComputedStyle(this.canvas);
    this.whole = Math.max(story.trace.duration, 1000);
    this.start = 0;
    this.span = this.whole;
    this.now = 0;
    this.left = 0; // where the labels end, in pixels
    this.width = 1; // of the rest
    byId("legend-gc").hidden = !story.trace.gc.count;
    this.listen();
  }

  listen() {
    let dragged = 0;
    this.canvas.addEventListener("wheel", (event) => {
      if (event.offsetX < this.left) return; // over the labels, the wheel scrolls the lanes
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 400), this.timeAt(event.offsetX));
    });
    this.canvas.onpointerdown = () => (dragged = 0);
    this.canvas.onpointerleave = () => (byId("tip").hidden = true);
    this.canvas.onpointermove = (event) => {
      this.showTip(event);
      if (!event.buttons) return;
      dragged += Math.abs(event.movementX);
      this.start -= this.timeAt(event.movementX) - this.timeAt(0);
      this.draw();
    };
    this.canvas.onclick = (event) => dragged <= 3 && this.click(event);
    window.addEventListener("resize", () => this.draw());
  }

  /** @param {number} x */
  timeAt(x) {
    return this.start + ((x - this.left) / this.width) * this.span;
  }

  /** @param {number} time */
  xOf(time) {
    return this.left + ((time - this.start) / this.span) * this.width;
  }

  /** @param {MouseEvent} event */
  findUnder({ offsetX: x, offsetY: y }) {
    const lane = Math.floor((y - AXIS_HEIGHT) / LANE_HEIGHT);
    const covers = (/** @type {Slice} */ slice) => this.xOf(slice.start) - 1 <= x && x <= this.xOf(slice.end) + 1;
    const slice = x < this.left ? undefined : this.lanes[lane]?.findLast(covers);
    const finding = lane < 0 ? this.story.trace.findings.findIndex(({ time }) => Math.abs(this.xOf(time) - x) < 6) : -1;
    return { lane, slice, finding };
  }

  /** @param {MouseEvent} event */
  showTip(event) {
    const { lane, slice, finding } = this.findUnder(event);
    const { lanes, findings } = this.story.trace;
    const tip = byId("tip");
    const words = findings[finding]?.message ?? [lanes[lane]?.name, slice?.tip].filter(Boolean).join(" · ");
    tip.textContent = words;
    tip.hidden = !words;
    tip.style.left = `${Math.max(4, Math.min(event.clientX, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${event.clientY - tip.offsetHeight - 12}px`;
  }

  /** @param {MouseEvent} event */
  click(event) {
    const { lane, slice, finding } = this.findUnder(event);
    if (finding >= 0) return this.openFinding(finding);
    const isInLane = (/** @type {Step} */ step) => this.story.trace.threads[step.thread]?.lane === lane;
    this.go({ view: "steps", step: slice?.step ?? this.story.at(this.timeAt(event.offsetX), isInLane) });
  }

  /**
   * @param {number} factor above 1 zooms out
   * @param {number} around the time that stays in its place
   */
  zoom(factor, around = this.now) {
    const span = Math.max(200, Math.min(this.whole, this.span * factor));
    this.start = around - ((around - this.start) * span) / this.span;
    this.span = span;
    this.draw();
  }

  /** @param {number} time */
  show(time) {
    this.now = time;
    if (time < this.start || time > this.start + this.span) this.start = time - this.span / 2;
    this.draw();
  }

  /** @param {string} name */
  use(name) {
    this.pen.fillStyle = this.style.getPropertyValue(`--${name}`);
  }

  /**
   * @param {number} lane
   * @param {Slice} slice
   */
  drawSlice(lane, { start, end, colour, label, band }) {
    if (end < this.start || start > this.start + this.span) return;
    const [low, high] = band ?? [0, 1];
    // Shares lie side by side, and whole pixels keep seams from showing between them.
    const round = band ? Math.round : Number;
    const left = round(Math.max(this.left, this.xOf(start)));
    const exact = round(Math.min(this.left + this.width, this.xOf(end))) - left;
    // A brief slice is widened so that it can be seen, but a crowd of them would look busier than it was.
    const isWidened = !band && colour !== "wait" && (colour === "bad" || this.lanes[lane].length < SLICES_OF_A_SPARSE_LANE);
    const width = isWidened ? Math.max(1, exact) : exact;
    const bottom = AXIS_HEIGHT + (lane + 1) * LANE_HEIGHT - 2;
    const height = Math.max(1, (high - low) * (LANE_HEIGHT - 4));
    this.use(colour);
    this.pen.fillRect(left, bottom - low * (LANE_HEIGHT - 4) - height, width, height);
    if (!label || width < 40) return;
    this.use("panel");
    this.pen.fillRect(left, bottom - height, 1, height);
    this.use(colour === "wait" || colour === "queued" ? "ink" : "on-accent");
    this.pen.fillText(this.fit(label, width - 8), left + 4, bottom - 4);
  }

  /**
   * @param {string} text
   * @param {number} width
   */
  fit(text, width) {
    const needed = this.pen.measureText(text).width;
    return needed <= width ? text : `${text.slice(0, Math.max(0, (text.length * width) / needed - 2))}…`;
  }

  drawLabels() {
    const { pen } = this;
    this.use("faint");
    this.story.trace.lanes.forEach(({ name }, lane) =>
      pen.fillText(this.fit(name, this.left - 14), 10, AXIS_HEIGHT + lane * LANE_HEIGHT + 14),
    );
    if (this.start) pen.fillText(`from ${formatDuration(this.start)}`, 10, 12);
    const least = (this.span * 80) / this.width;
    const power = 10 ** Math.floor(Math.log10(least));
    const interval = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    for (let offset = 0; offset < this.span - least / 2; offset += interval) {
      const x = this.xOf(this.start + offset);
      pen.fillRect(x, 3, 1, 10);
      pen.fillText(`${this.start ? "+" : ""}${formatDuration(offset)}`, x + 4, 12);
    }
  }

  draw() {
    const { pen, canvas } = this;
    const height = AXIS_HEIGHT + this.lanes.length * LANE_HEIGHT + 4;
    this.start = Math.max(0, Math.min(this.whole - this.span, this.start));
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    canvas.dataset.span = String(this.span);
    this.left = canvas.clientWidth < 600 ? 110 : 160;
    this.width = Math.max(1, canvas.clientWidth - this.left - 8);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    this.lanes.forEach((slices, lane) => slices.forEach((slice) => this.drawSlice(lane, slice)));
    this.drawLabels();
    this.use("bad");
    for (const { time } of this.story.trace.findings) {
      if (time >= this.start) pen.fillRect(this.xOf(time) - 3, AXIS_HEIGHT - 6, 7, 7);
    }
    this.use("ink");
    if (this.now >= this.start) pen.fillRect(this.xOf(this.now), AXIS_HEIGHT - 4, 1.5, height);
  }
}
