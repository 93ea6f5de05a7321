// Sentences, numbers and times, written as on the command line (append_duration in src/base/buffer.c).
/* exported asSentence, formatCount, formatDuration, formatShare, plural */
"use strict";

/** @param {string} clause */
function asSentence(clause) {
  return `${clause.charAt(0).toUpperCase()}${clause.slice(1)}.`;
}

/** @param {number} number */
function formatCount(number) {
  return number.toLocaleString("en");
}

/** @type {(number: number, noun: string) => string} */
const plural = (number, noun) => `${formatCount(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} ns */
function formatDuration(ns) {
  const units = ["ns", "us", "ms", "s"];
  let unit = 0;
  while (unit < units.length - 1 && ns >= 1000 ** (unit + 1)) unit++;
  const whole = Math.floor(ns / 1000 ** unit);
  const tenth = unit && whole < 10 ? `.${Math.floor(ns / (1000 ** unit / 10)) % 10}` : "";
  return `${formatCount(whole)}${tenth} ${units[unit]}`;
}

/** @param {number} share from 0 to 1 */
function formatShare(share) {
  return share > 0 && share < 0.01 ? "under 1%" : `${Math.round(share * 100)}%`;
}
