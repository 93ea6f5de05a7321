// Drives the page as a reader would.
import assert from "node:assert/strict";
import { test } from "node:test";
import { dataOf, litLine, texts, withPage } from "./browser.mjs";

/** @typedef {import("./browser.mjs").Tab} Tab */

/** @param {Tab} page */
const stepNumber = async (page) => Number(/step ([\d,]+)/.exec(await page.innerText("#where"))?.[1].replace(",", ""));

/** @type {(page: Tab, ...keys: string[]) => Promise<void>} */
async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/**
 * Points at a lane of the timeline at a time, and returns the tooltip and the legend's word for the colour there.
 * @param {Tab} page
 * @param {string} lane
 * @param {number} time
 */
async function pointAt(page, lane, time) {
  const { lanes, duration } = await dataOf(page);
  const { width = 0 } = (await page.locator("#timeline").boundingBox()) ?? {};
  const position = { x: 160 + (time / duration) * (width - 168), y: 36 + 20 * lanes.findIndex(({ name }) => name === lane) };
  await page.hover("#timeline", { position });
  const colour = await page.evaluate(({ x, y }) => {
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy?.drawImage(document.getElementsByTagName("canvas")[0], -Math.round(x), -y);
    const [r, g, b] = copy?.getImageData(0, 0, 1, 1).data ?? [];
    const isIt = (/** @type {Element} */ item) => getComputedStyle(item, "::before").backgroundColor === `rgb(${r}, ${g}, ${b})`;
    return [...document.querySelectorAll("#legend li")].find(isIt)?.textContent;
  }, position);
  return { tip: await page.innerText("#tip"), colour };
}

test("a lesson opens on what to look for, and a callback lights its phase and its line", () =>
  withPage("timers", async (page) => {
    assert.match(await page.innerText("#lesson"), /^Look for: [^*]+\.$/);
    assert.equal(await stepNumber(page), 1);
    await press(page, "ArrowDown");
    assert.equal(await page.innerText("#why"), "timer#1 is due, so libuv calls on_first.");
    assert.equal(await page.innerText("#diagram [aria-current]"), "timers");
    assert.match(await page.innerText("#source .current"), /static void on_first/);
    assert.deepEqual(await texts(page, "#objects .holds span:first-child"), ["timer#2", "timer#3", "timer#4"]);
    assert.match(await page.innerText("#timers"), /timer#2\s+due now[^]*timer#4\s+due /);
    assert.equal(await page.innerText("#output"), "");
    await page.click("#next-callback");
    assert.equal(await page.innerText("#output"), "first");
    await page.click("#back-callback");
    assert.equal(await page.innerText("#output"), "");
    await press(page, "End");
    assert.equal(await page.innerText("#objects"), "none");
  }));

test("stepping by phase goes round the diagram in order", () =>
  withPage("timers", async (page) => {
    const lit = [];
    for (let i = 0; i < 7; i++) {
      await press(page, "Shift+ArrowRight");
      lit.push((await page.innerText("#diagram [aria-current]")).split(",")[0]);
    }
    assert.deepEqual(lit, ["timers", "pending", "idle", "prepare", "poll", "check", "closing"]);
    await press(page, "PageDown");
    assert.match(await page.innerText("#where"), /iteration 2$/);
    await press(page, "PageUp");
    assert.match(await page.innerText("#where"), /iteration 1$/);
  }));

test("a line of output leads to its step, which lights no other line", () =>
  withPage("timers", async (page) => {
    await press(page, "End");
    await page.click("#output div:text-is('tick 2')");
    assert.equal(await page.innerText("#trace .current"), "> tick 2");
    assert.equal(await litLine(page), "");
  }));

test("the keys work after a click on a button or on the source", () =>
  withPage("timers", async (page) => {
    await page.click("#next-iteration");
    await press(page, "Space");
    assert.equal(await page.innerText("#play"), "Pause");
    await press(page, "Space");
    assert.match(await page.innerText("#where"), /iteration 1$/);
    await page.click("#source");
    await press(page, "ArrowDown");
    assert.match(await page.innerText("#trace .current"), /^on_first/);
  }));

test("playing goes at the chosen speed", () =>
  withPage("timers", async (page) => {
    const delays = await page.evaluate(() => {
      /** @type {unknown[]} */
      const asked = [];
      window.setTimeout = /** @type {any} */ ((/** @type {unknown} */ _, /** @type {number} */ ms) => asked.push(ms));
      for (const id of ["play", "play", "speed", "speed", "play"]) document.getElementById(id)?.click();
      return asked.filter((ms) => ms !== 10_000);
    });
    assert.deepEqual([await page.innerText("#speed"), delays], ["4×", [600, 150]]);
    await page.reload();
    await press(page, "Space");
    await page.waitForFunction(() => !document.getElementById("where")?.textContent?.startsWith("step 1 "));
  }));

test("a reload keeps the step, the finding and the theme, and a wrong address does no harm", async () => {
  await withPage("pool", async (page) => {
    await page.click("#findings h3 button");
    await press(page, "t");
    const look = async () => [await page.innerText("#where"), await litLine(page), await page.getAttribute("html", "data-theme")];
    const before = await look();
    await page.reload();
    assert.deepEqual(await look(), [before[0], before[1], "dark"]);
    assert.match(await page.innerText("#findings"), /Fix: /);
  });
  const address = "#step=1e9&thread=-4&finding=0.5&file=1&line=x&speed=0&theme=<b>";
  await withPage("pool", async (page) => assert.equal(await stepNumber(page), 1), { address });
});

test("a queued request and a running one are told apart, in the list and on the timeline", () =>
  withPage("pool", async (page) => {
    const { jobs } = await dataOf(page);
    const access = jobs.find(({ name }) => name === "fs#1 access");
    assert.ok(access);
    const time = (access.asked + 3 * access.start) / 4;
    assert.match((await pointAt(page, "pool queue", time)).tip, /^pool queue · fs#1 access queued for \d+ ms$/);
    assert.equal((await pointAt(page, "pool queue", time)).colour, "queued for the pool");
    assert.equal((await pointAt(page, "pool worker 4", time)).colour, "running on the pool");
    assert.equal((await pointAt(page, "main: default loop", time)).colour, "waiting in poll");
    // The four jobs and the loop's wait begin in any order.
    await page.locator("#trace .callback:has-text('long_job'), #trace .poll").nth(4).click();
    const objects = await page.innerText("#objects");
    assert.equal(objects.match(/running on worker \d/g)?.length, 4);
    assert.match(objects, /fs#1 access \.\s+queued for a worker/);
    const span = async () => Number(await page.getAttribute("#timeline", "data-span"));
    const whole = await span();
    await press(page, "+");
    assert.equal(await span(), whole / 2);
  }));

test("a loop that spins looks busy, although its iterations are folded", () =>
  withPage("spin", async (page) => {
    const { steps } = await dataOf(page);
    const gap = steps.filter(({ kind }) => kind === "gap").sort((a, b) => (b.duration ?? 0) - (a.duration ?? 0))[0];
    const { colour, tip } = await pointAt(page, "main: default loop", gap.time + (gap.duration ?? 0) / 2);
    assert.equal(colour, "busy");
    assert.match(tip, /busy for 100% and waiting in poll for 0%/);
  }));

test("every hash of node-pool has its worker and its line of output", () =>
  withPage("node-pool", async (page) => {
    const { jobs, lanes } = await dataOf(page);
    const hashes = jobs.filter(({ name }) => name.startsWith("work#"));
    assert.equal(new Set(hashes.map(({ worker }) => lanes[worker].name)).size, 4);
    await press(page, "End");
    assert.equal((await texts(page, "#output div")).filter((line) => line === "a hash is done").length, 4);
  }));

test("Node's queues fill as the script runs, and drain in the order of its output", () =>
  withPage("queues", async (page) => {
    const queue = (/** @type {string} */ name) => texts(page, `#queues li:has(b:text-is("${name}")) .chip`);
    await page.locator("#trace .queue", { hasText: "immediate: second" }).click();
    assert.match(await page.innerText("#source .current"), /setImmediate\(function second/);
    assert.deepEqual(await queue("Immediates"), ["first", "second"]);
    const seen = [];
    for (let i = 0; i < 5; i++) {
      seen.push([await queue("Ticks"), await queue("Microtasks")].join(" / "));
      await press(page, "ArrowDown");
    }
    assert.deepEqual(seen, ["tick / reaction,microtask", " / reaction,microtask", " / microtask", "lateTick / ", " / "]);
  }));

test("a program with no loop has a page too", () =>
  withPage("nothing", async (page) => {
    await press(page, "ArrowDown", "PageDown", "Space", "Space", "o", "End");
    assert.equal(await page.innerText("#why"), "The recording ends.");
  }));

test("a server opens on its overview, whose slowest iteration is one click away", () =>
  withPage("server", async (page) => {
    assert.ok(await page.isVisible("#overview"));
    assert.match(await page.innerText("#busy"), /main: default loop[^]*thread \d+: loop#\d/);
    assert.match(await page.innerText("#callbacks"), /new connection\s+[\d.]+ [um]?s\s+150\s/);
    const slowest = page.locator("#slowest tbody tr", { hasText: "main: " }).first().locator("button");
    const name = (await slowest.innerText()).replace("before iteration 1", "main: default loop");
    await slowest.click();
    assert.ok((await page.innerText("#where")).endsWith(name), name);
    await press(page, "End");
    assert.equal(await page.innerText("#objects"), "none");
    assert.equal((await texts(page, "#output div")).length, 150);
  }));

test("stepping stays in the chosen thread, and closed connections leave the list", () =>
  withPage("server", async (page) => {
    const worker = page.locator("#busy button", { hasText: "loop#" }).first();
    const name = await worker.innerText();
    await worker.click();
    for (const key of ["ArrowRight", "PageDown", "PageDown", "ArrowDown", "ArrowDown", "End", "ArrowLeft", "Home"]) {
      await press(page, key);
      assert.ok((await page.innerText("#where")).includes(name), key);
    }
    await page.selectOption("#thread", { label: "main: default loop" });
    await press(page, "End");
    assert.doesNotMatch(await page.innerText("#objects"), /tcp#|Keeping/);
  }));

test("a long recording says what was left out, and counts the output that it does not show", () =>
  withPage("long", async (page) => {
    assert.match(await page.innerText("#left-out"), /leaves out [\d,]+ steps/);
    await press(page, "End");
    const rows = await texts(page, "#output > *");
    assert.equal(rows.at(-1), "line 50000");
    const counts = rows.map((row) => Number(/^\(([\d,]+) lines? not shown/.exec(row)?.[1].replace(",", "") ?? 1));
    assert.equal(counts.reduce((a, b) => a + b), 50000);
  }));

test("names, arguments, source and output stay text", () =>
  withPage("hostile", async (page) => {
    await press(page, "End");
    assert.match(await page.innerText("#command"), /<\/script><img src=x/);
    assert.match(await page.innerText("#output"), /café <\/script><!--/);
    await press(page, "ArrowUp");
    assert.match(await page.innerText("#source"), /<\/script><!--/);
    assert.equal(await page.locator("img").count(), 0);
  }));

test("times read as on the command line", () =>
  withPage("timers", async (page) => {
    const written = await page.evaluate("[0, 999, 1000, 1999, 9999, 10999, 999999, 1e6, 2.39e9, 1234.9e9].map(formatDuration)");
    assert.deepEqual(written, ["0 ns", "999 ns", "1.0 us", "1.9 us", "9.9 us", "10 us", "999 us", "1.0 ms", "2.3 s", "1,234 s"]);
  }));

/** The text that has too little contrast with what is behind it. Runs in the page. */
function findFaintText() {
  const luminance = (/** @type {string} */ colour) =>
    (colour.match(/[\d.]+/g) ?? [])
      .slice(0, 3)
      .map((part) => (Number(part) <= 10 ? Number(part) / 255 / 12.92 : ((Number(part) / 255 + 0.055) / 1.055) ** 2.4))
      .reduce((sum, part, i) => sum + part * [0.2126, 0.7152, 0.0722][i], 0.05);
  const hasText = (/** @type {Element} */ element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
  return [...document.querySelectorAll("body *")]
    .filter((element) => element.checkVisibility() && hasText(element))
    .filter((element) => {
      let behind = element;
      while (behind.parentElement && getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
      const ratio = luminance(getComputedStyle(element).color) / luminance(getComputedStyle(behind).backgroundColor);
      return Math.max(ratio, 1 / ratio) < 4.5 || getComputedStyle(element).opacity !== "1";
    })
    .map((element) => element.textContent);
}

test("both themes follow the system, have a contrast of 4.5:1, and fit a laptop", async () => {
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    const look = async (/** @type {Tab} */ page) => {
      assert.equal(await page.getAttribute("html", "data-theme"), colorScheme);
      await page.click("#findings h3 button");
      for (const key of ["Home", "ArrowDown", "End", "o"]) {
        await press(page, key);
        assert.deepEqual(await page.evaluate(findFaintText), []);
        const size = await page.evaluate(() => [document.documentElement.scrollWidth, document.documentElement.scrollHeight]);
        assert.deepEqual(size, [1280, 720]);
      }
    };
    await withPage("pool", look, { colorScheme });
  }
});

test("a phone gets one column, in which no line is cut off", async () => {
  const look = async (/** @type {Tab} */ page) => {
    for (const key of ["ArrowDown", "o"]) {
      await press(page, key);
      const faults = await page.evaluate(() => {
        const panels = [...document.querySelectorAll("html, section, .code")].filter((panel) => panel.checkVisibility());
        return panels.filter((panel) => panel.clientWidth < 360 || panel.scrollWidth > panel.clientWidth).map((panel) => panel.id);
      });
      assert.deepEqual(faults, []);
    }
  };
  await withPage("pool", look, { width: 390 });
});
