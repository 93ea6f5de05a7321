// Wires the buttons and keys to the story.
/* global Story, Panels, Timeline, byId */
"use strict";

function startPage() {
  const story = new Story(JSON.parse(byId("data").textContent ?? ""));
  if (!story.steps.length) {
    byId("why").textContent = "This recording holds no events.";
    return;
  }
  const last = story.steps.length - 1;
  const panels = new Panels(story, goTo);
  const timeline = new Timeline(story, goTo);
  const theme = document.documentElement.dataset;
  let index = 0;
  let player = 0;

  /** @param {number} to */
  function goTo(to) {
    index = to;
    panels.draw(index);
    timeline.show(index);
  }

  /** @param {boolean} on */
  function play(on) {
    clearInterval(player);
    if (on && index === last) goTo(0);
    player = on ? window.setInterval(() => (index < last ? goTo(index + 1) : play(false)), 600) : 0;
    byId("play").textContent = on ? "Pause" : "Play";
  }

  /** @type {Record<string, () => void>} */
  const actions = {
    play: () => play(!player),
    theme: () => {
      theme.theme = theme.theme === "dark" ? "light" : "dark";
      timeline.draw();
    },
    "zoom-in": () => timeline.zoom(0.5),
    "zoom-out": () => timeline.zoom(2),
    "zoom-all": () => timeline.zoom(Infinity),
  };
  for (const unit of ["step", "callback", "phase", "iteration"]) {
    actions[`next-${unit}`] = () => goTo(story.next(index, unit, 1));
    actions[`back-${unit}`] = () => goTo(story.next(index, unit, -1));
  }
  for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;

  /** @type {Record<string, () => void>} */
  const keys = {
    ArrowRight: actions["next-step"],
    ArrowLeft: actions["back-step"],
    ShiftArrowRight: actions["next-phase"],
    ShiftArrowLeft: actions["back-phase"],
    ArrowDown: actions["next-callback"],
    ArrowUp: actions["back-callback"],
    PageDown: actions["next-iteration"],
    PageUp: actions["back-iteration"],
    Home: () => goTo(0),
    End: () => goTo(last),
    " ": actions.play,
    t: actions.theme,
    "+": actions["zoom-in"],
    "=": actions["zoom-in"],
    "-": actions["zoom-out"],
    0: actions["zoom-all"],
  };
  document.addEventListener("keydown", (event) => {
    const action = (event.shiftKey && keys[`Shift${event.key}`]) || keys[event.key];
    const target = /** @type {HTMLElement} */ (event.target);
    // A focused button keeps its Space, and a focused panel the keys that scroll it.
    const isTaken = event.key === " " ? target.matches("button") : /Up|Down/.test(event.key) && target.matches(".code");
    if (!action || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });

  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => {
    theme.theme = prefersDark.matches ? "dark" : "light";
    timeline.draw();
  };
  theme.theme = prefersDark.matches ? "dark" : "light";
  goTo(0);
}

startPage();
