// Keeps the reader's position in the page's address, so that a reload or a link brings it back.
/* exported SPEEDS, readAddress, writeAddress */
"use strict";

const SPEEDS = [1, 2, 4, 10, 0.5];

/** Browsers refuse more than about 100 changes of address in 10 seconds, as when a key is held. */
const QUICK_CHANGES = 40;
const addressChanges = { recent: 0, timer: 0 };

/**
 * Whatever is missing or out of range keeps its value from `usual`.
 * @param {Story} story
 * @param {Position} usual
 * @returns {Position}
 */
function readAddress(story, usual) {
  const { threads, findings, files } = story.trace;
  const given = new URLSearchParams(location.hash.slice(1));
  /** Counts from 1 in the address, as on the page. */
  const index = (/** @type {string} */ name, /** @type {number} */ count) => {
    const number = Number(given.get(name));
    return Number.isInteger(number) && number >= 1 && number <= count ? number - 1 : undefined;
  };
  const step = index("step", story.steps.length);
  const file = index("file", files.length);
  const finding = index("finding", findings.length);
  return {
    view: given.has("overview") ? "overview" : step === undefined ? usual.view : "steps",
    step: step ?? usual.step,
    thread: index("thread", threads.length) ?? usual.thread,
    finding: finding ?? usual.finding,
    place: file === undefined ? usual.place : { file, line: Number(given.get("line")) },
    speed: SPEEDS.find((speed) => speed === Number(given.get("speed"))) ?? usual.speed,
    theme: ["light", "dark"].find((theme) => theme === given.get("theme")) ?? usual.theme,
  };
}

/** @param {Position} position */
function writeAddress({ view, step, thread, finding, place, speed, theme }) {
  const parts = [
    view === "overview" && "overview",
    `step=${step + 1}`,
    thread >= 0 && `thread=${thread + 1}`,
    finding >= 0 && `finding=${finding + 1}`,
    place?.file !== undefined && `file=${place.file + 1}&line=${place.line}`,
    speed !== 1 && `speed=${speed}`,
    theme && `theme=${theme}`,
  ];
  const write = () => {
    history.replaceState(null, "", `#${parts.filter(Boolean).join("&")}`);
    addressChanges.recent++;
    setTimeout(() => addressChanges.recent--, 10_000);
  };
  clearTimeout(addressChanges.timer);
  if (addressChanges.recent < QUICK_CHANGES) write();
  else addressChanges.timer = window.setTimeout(write, 200);
}
