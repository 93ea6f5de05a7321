// The buttons, the keys and playing.
/* global SPEEDS, byId, fill */
/* exported Controls */
"use strict";

const STEP_MS = 600;

/** The id of the button that each key presses, or the name of an action that has no button. */
const KEYS = new Map([
  ["ArrowRight", "next-step"],
  ["ArrowLeft", "back-step"],
  ["Shift ArrowRight", "next-phase"],
  ["Shift ArrowLeft", "back-phase"],
  ["ArrowDown", "next-callback"],
  ["ArrowUp", "back-callback"],
  ["PageDown", "next-iteration"],
  ["PageUp", "back-iteration"],
  ["Home", "first"],
  ["End", "last"],
  [" ", "play"],
  ["s", "speed"],
  ["o", "other-view"],
  ["t", "theme"],
  ["+", "zoom-in"],
  ["=", "zoom-in"],
  ["-", "zoom-out"],
  ["0", "zoom-all"],
]);

class Controls {
  /**
   * @param {Story} story
   * @param {Position} position which `go` changes
   * @param {Go} go
   * @param {Timeline} timeline
   */
  constructor(story, position, go, timeline) {
    this.story = story;
    this.position = position;
    this.go = go;
    this.player = 0;
    this.chooser = /** @type {HTMLSelectElement} */ (byId("thread"));
    this.actions = this.makeActions(timeline);
    for (const [id, action] of Object.entries(this.actions)) document.getElementById(id)?.addEventListener("click", action);
    document.addEventListener("keydown", (event) => this.press(event));
    // Firefox presses the focused button when Space comes up, whatever happened when it went down.
    document.addEventListener("keyup", (event) => event.key === " " && event.target !== this.chooser && event.preventDefault());
    this.offerThreads();
  }

  /** @param {Timeline} timeline */
  makeActions(timeline) {
    const { story, position, go } = this;
    const isFollowed = (/** @type {Step} */ step) => story.isIn(step, position.thread);
    /** @type {Record<string, () => void>} */
    const actions = {
      first: () => go({ view: "steps", step: story.steps.findIndex(isFollowed) }),
      last: () => go({ view: "steps", step: story.steps.findLastIndex(isFollowed) }),
      play: () => this.play(!this.player),
      speed: () => go({ speed: SPEEDS[(SPEEDS.indexOf(position.speed) + 1) % SPEEDS.length] }),
      theme: () => go({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" }),
      "show-overview": () => go({ view: "overview" }),
      "show-steps": () => go({ view: "steps" }),
      "other-view": () => go({ view: position.view === "steps" ? "overview" : "steps" }),
      "zoom-in": () => timeline.zoom(0.5),
      "zoom-out": () => timeline.zoom(2),
      "zoom-all": () => timeline.zoom(Infinity),
    };
    for (const unit of ["step", "callback", "phase", "iteration"]) {
      actions[`next-${unit}`] = () => go({ view: "steps", step: story.next(position, unit, 1) });
      actions[`back-${unit}`] = () => go({ view: "steps", step: story.next(position, unit, -1) });
    }
    return actions;
  }

  offerThreads() {
    const { story, position, chooser } = this;
    const options = story.trace.threads.map(({ name }, index) => new Option(name, String(index)));
    fill(chooser, [new Option("All threads", "-1"), ...options]);
    chooser.hidden = options.length < 2;
    chooser.onchange = () => {
      const thread = Number(chooser.value);
      const step = thread < 0 ? position.step : story.at(story.steps[position.step].time, (other) => other.thread === thread);
      this.go({ view: "steps", thread, step });
      chooser.blur(); // so that the arrow keys step again
    };
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const name = (event.shiftKey && KEYS.get(`Shift ${event.key}`)) || KEYS.get(event.key.length > 1 ? event.key : event.key.toLowerCase());
    const isChoosing = event.target === this.chooser && ["ArrowUp", "ArrowDown", " "].includes(event.key);
    if (!name || isChoosing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.actions[name]();
  }

  /** @param {boolean} isOn */
  play(isOn) {
    const { story, position } = this;
    const isAtEnd = () => story.next(position, "step", 1) === position.step;
    const wait = () => (this.player = window.setTimeout(advance, STEP_MS / position.speed));
    const advance = () => {
      if (isAtEnd() || position.view !== "steps") return this.play(false);
      this.actions["next-step"]();
      wait();
    };
    clearTimeout(this.player);
    this.player = 0;
    if (isOn) {
      this.actions[isAtEnd() ? "first" : "show-steps"]();
      wait();
    }
    byId("play").textContent = isOn ? "Pause" : "Play";
  }

  draw() {
    const { view, speed, thread } = this.position;
    byId("speed").textContent = `${speed}×`;
    byId("show-overview").setAttribute("aria-pressed", String(view === "overview"));
    byId("show-steps").setAttribute("aria-pressed", String(view === "steps"));
    this.chooser.value = String(thread);
  }
}
