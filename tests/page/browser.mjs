// Opens the pages that test_export.py has exported to $EXPORTS, in one Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Tab */

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
});
after(() => browser.close());

// One tab serves every test, because opening one costs more than most tests do.
const tab = await browser.newPage();
/** @type {string[]} */
const problems = [];
tab.on("request", (request) => request.isNavigationRequest() || problems.push(request.url()));
tab.on("pageerror", (error) => problems.push(error.message));
tab.on("console", (message) => problems.push(message.text()));
tab.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());

/**
 * Fails if the page makes a request, throws, or opens a dialog.
 * @param {string} name
 * @param {(page: Tab) => Promise<void>} use
 * @param {{colorScheme?: "light" | "dark", width?: number, address?: string}} options
 */
export async function withPage(name, use, { colorScheme = "light", width = 1280, address = "" } = {}) {
  await tab.setViewportSize({ width, height: 720 });
  await tab.emulateMedia({ colorScheme });
  const url = pathToFileURL(`${process.env.EXPORTS}/${name}.html`).href + address;
  // Going to the same file with another fragment would not load it again, and a change that the last
  // page makes to its address could be taken for the end of this navigation.
  await tab.goto("about:blank");
  await tab.goto(url);
  await use(tab);
  assert.deepEqual(problems.splice(0), []);
}

/** @type {(page: Tab, selector: string) => Promise<string[]>} */
export const texts = (page, selector) => page.locator(selector).allInnerTexts();

/** @type {(page: Tab) => Promise<Trace>} */
export const dataOf = async (page) => JSON.parse((await page.textContent("#data")) ?? "");

/**
 * The file and line that are lit, such as "timers.c:12", or "" if none is.
 * @param {Tab} page
 */
export function litLine(page) {
  return page.evaluate(() => {
    const row = document.querySelector("#source .current");
    const panel = document.querySelector("#source")?.getBoundingClientRect();
    if (!(row instanceof HTMLElement) || !panel) return "";
    const { top } = row.getBoundingClientRect();
    const file = document.querySelector("#source-title")?.textContent?.split(":")[0];
    return top >= panel.top && top < panel.bottom ? `${file}:${row.dataset.line}` : "scrolled out of sight";
  });
}
