// Each broken program that the findings are tested with: its finding must light the guilty line.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { litLine, withPage } from "./browser.mjs";

/** @type {{code: string, place: string, related: string[], explains: string}[]} */
const twins = JSON.parse(readFileSync(`${process.env.EXPORTS}/twins.json`, "utf8"));
assert.ok(twins.length > 0);

for (const { code, place, related, explains } of twins) {
  test(`${code} lights ${place}, and each of its places is a link`, () =>
    withPage(code, async (page) => {
      // A click from a script spares the wait for two frames, which adds up over so many pages.
      await page.locator("#overview:visible h3 button", { hasText: `: ${code} ${place}` }).first().dispatchEvent("click");
      assert.equal(await litLine(page), place);
      assert.ok((await page.innerText("#findings")).includes(explains.trim()));
      const links = page.locator("#findings .related button, #findings .stack > li > button");
      const labels = await links.allInnerTexts();
      assert.deepEqual(labels.slice(0, related.length).map((label) => label.replace(" or after", "")), related);
      for (const [i, label] of labels.entries()) {
        await links.nth(i).dispatchEvent("click");
        assert.equal(await litLine(page), label.replace(" or after", ""));
      }
    }));
}
