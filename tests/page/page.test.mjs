// Drives the pages that test_export.py has exported to $EXPORTS.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
});
after(() => browser.close());

/**
 * Fails if the page makes a request, throws, or opens a dialog.
 * @param {string} name
 * @param {(page: import("playwright-core").Page) => Promise<void>} use
 * @param {"light" | "dark"} colorScheme
 */
async function withPage(name, use, colorScheme = "light") {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, colorScheme });
  const url = pathToFileURL(`${process.env.EXPORTS}/${name}.html`).href;
  /** @type {string[]} */
  const problems = [];
  page.on("request", (request) => request.url() === url || problems.push(request.url()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => problems.push(message.text()));
  page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
  await page.goto(url);
  await use(page);
  assert.deepEqual(problems, []);
  await page.close();
}

test("a callback lights its phase and its line, and shows what is alive", () =>
  withPage("timers", async (page) => {
    await page.keyboard.press("ArrowDown");
    assert.equal(await page.innerText("#why"), "timer#1 is due, so libuv calls on_first.");
    assert.equal(await page.innerText("#diagram [aria-current]"), "timers");
    assert.match(await page.innerText("#source .current"), /static void on_first/);
    assert.deepEqual(await page.locator("#objects .holds span:first-child").allInnerTexts(), ["timer#2", "timer#3", "timer#4"]);
    assert.match(await page.innerText("#timers"), /timer#2\s+due now[^]*timer#4\s+due /);
    assert.equal(await page.innerText("#output"), "");
    await page.click("#next-callback");
    assert.equal(await page.innerText("#output"), "first");
    await page.click("#back-callback");
    assert.equal(await page.innerText("#output"), "");
    await page.keyboard.press("End");
    assert.equal(await page.innerText("#objects"), "none");
  }));

test("stepping by phase goes round the diagram in order", () =>
  withPage("timers", async (page) => {
    const lit = [];
    for (let i = 0; i < 7; i++) {
      await page.keyboard.press("Shift+ArrowRight");
      lit.push((await page.innerText("#diagram [aria-current]")).split(",")[0]);
    }
    assert.deepEqual(lit, ["timers", "pending", "idle", "prepare", "poll", "check", "closing"]);
    await page.keyboard.press("PageDown");
    assert.match(await page.innerText("#where"), /iteration 2$/);
    await page.keyboard.press("PageUp");
    assert.match(await page.innerText("#where"), /iteration 1$/);
  }));

test("space plays and pauses", () =>
  withPage("timers", async (page) => {
    await page.keyboard.press("Space");
    await page.locator("#where", { hasText: "step 3 of" }).waitFor();
    await page.keyboard.press("Space");
    assert.equal(await page.innerText("#play"), "Play");
  }));

test("a finding jumps to its moment, and the timeline has the workers and zooms", () =>
  withPage("pool", async (page) => {
    await page.locator("#findings button", { hasText: "pool-wait" }).press("Enter");
    assert.match(await page.innerText("#trace .current"), /access \. on the pool: queued \d{3} ms/);
    const trace = JSON.parse((await page.textContent("#data")) ?? "");
    assert.equal(trace.lanes.filter((/** @type {string} */ lane) => lane.startsWith("pool worker")).length, 4);
    const span = async () => Number(await page.getAttribute("#timeline", "data-span"));
    const whole = await span();
    await page.keyboard.press("+");
    assert.equal(await span(), whole / 2);
    await page.click("#zoom-all");
    await page.click("#timeline", { position: { x: 160, y: 28 } });
    assert.doesNotMatch(await page.innerText("#where"), / 2\d\d ms /);
  }));

test("names, arguments, source and output stay text", () =>
  withPage("hostile", async (page) => {
    await page.keyboard.press("End");
    assert.match(await page.innerText("#command"), /<\/script><img src=x/);
    assert.match(await page.innerText("#output"), /café <\/script><!--/);
    await page.keyboard.press("ArrowUp");
    assert.match(await page.innerText("#source"), /<\/script><!--/);
    assert.equal(await page.locator("img").count(), 0);
  }));

test("a long recording says what was left out, and keeps its end", () =>
  withPage("long", async (page) => {
    assert.match(await page.innerText("#left-out"), /[\d,]+ steps are left out/);
    await page.keyboard.press("End");
    assert.match(await page.innerText("#output"), /line 50000$/);
  }));

test("it follows the system's theme, and fits a laptop", async () => {
  /** @type {string[]} */
  const colours = [];
  for (const scheme of /** @type {const} */ (["light", "dark"])) {
    const look = async (/** @type {import("playwright-core").Page} */ page) => {
      colours.push(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
      const size = await page.evaluate(() => [document.documentElement.scrollWidth, document.documentElement.scrollHeight]);
      assert.deepEqual(size, [1280, 720]);
    };
    await withPage("pool", look, scheme);
  }
  assert.notEqual(colours[0], colours[1]);
});
