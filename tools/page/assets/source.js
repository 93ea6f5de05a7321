// The source panel, and what a lesson's first comment says to look for.
/* global byId, fill, lightRow, make, scrollToRow */
/* exported SourcePanel, findLesson */
"use strict";

/** @param {Trace} trace */
function findLesson(trace) {
  for (const { text } of trace.files) {
    const comment = /^\uFEFF?(?:\/\* Look for: ([^]*?)\*\/|\/\/ Look for: (.*(?:\r?\n\/\/.*)*))/.exec(text);
    if (comment) return (comment[1] ?? comment[2]).replace(/\r?\n\s*(\/\/|\*)?\s*/g, " ").trim();
  }
  return "";
}

class SourcePanel {
  /** @param {Trace} trace */
  constructor(trace) {
    this.trace = trace;
    this.shownFile = NaN;
  }

  /** @param {SourceFile | undefined} file */
  whyMissing(file) {
    if (!this.trace.hasSource) return "The source was left out with --no-source.";
    return file?.isTooLarge ? "This file is left out to keep the page small." : "The recording has no source for this code.";
  }

  /** @param {number} index */
  showFile(index) {
    const file = this.trace.files[index];
    const rows = (file?.text ? file.text.replace(/^\uFEFF/, "").split(/\r?\n/) : []).map((text, i) => {
      const row = make("div", "", text);
      row.style.setProperty("--indent", `${Math.min(12, text.search(/[^ ]|$/)) + 4}ch`); // of a wrapped part
      row.dataset.line = String(i + 1);
      return row;
    });
    fill(byId("source"), rows.length ? rows : [make("p", "faint", this.whyMissing(file))]);
    byId("source").scrollTop = 0;
    this.shownFile = index;
  }

  /**
   * @param {SourceLine} place to scroll to
   * @param {boolean} isLit
   */
  draw({ file = -1, line = 0 }, isLit) {
    const panel = byId("source");
    const { path = "Source", text = "" } = this.trace.files[file] ?? {};
    if (file !== this.shownFile) this.showFile(file);
    byId("source-title").textContent = `${path.split("/").pop()}${isLit && line ? `:${line}` : ""}`;
    byId("source-title").title = path;
    panel.querySelector(".current")?.classList.remove("current");
    const row = text ? panel.children[line - 1] : undefined;
    if (isLit) lightRow(row);
    else scrollToRow(row);
  }
}
