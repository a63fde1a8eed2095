// Trying a version as a shadow, from the page.

import assert from "node:assert/strict";
import { describe } from "node:test";

import {
  assertAccessible,
  assertFits,
  button,
  hostTest,
  openJob,
  region,
  shows,
} from "./support.mjs";

const dialog = (page) => page.getByRole("dialog");
const doubling = (factor) => `
CREATE TABLE orders (item STRING, price INT) WITH ('connector' = 'http');
SELECT item, price * ${factor} AS total FROM orders WHERE price < 100 * ${factor};
`;

describe("shadows on the page", { concurrency: 2 }, () => {
  hostTest("a shadow is deployed, compared side by side, and promoted", async (page, host) => {
    await host.ask("PUT", "jobs/shop", { job: doubling(2) });
    await openJob(page, host, "shop");
    await button(page, "Deploy a new version").click();
    await page.waitForFunction(() => document.querySelector("textarea").value);
    await dialog(page).getByRole("textbox", { name: "Job text" }).fill(doubling(3));
    await dialog(page).getByLabel("Try it as a shadow").check();
    await button(dialog(page), "Deploy").click();
    const shadow = region(page, "Shadow");
    await shows(shadow, "No results to compare yet.");

    const orders = [0, 5, 250].map((price) => ({ item: "<b>rope</b>", price }));
    await host.post("shop", orders, "orders");
    await shows(shadow, "2 differences in 3 results.");
    assert.deepEqual(await shadow.getByRole("cell").allInnerTexts(), ["1", "1", "0", "1", "0"]);
    assert.deepEqual(await shadow.locator("mark").allInnerTexts(), ["total: 10", "total: 15"]);
    await shows(shadow.getByRole("figure").last(), '{"item":"<b>rope</b>","total":750}');
    await assertAccessible(page);
    await assertFits(page);

    await button(shadow, "Promote").click();
    await button(dialog(page), "Promote").click();
    await shows(page.getByRole("status"), "now version 2");
    await shadow.waitFor({ state: "detached" });
    await host.post("shop", [{ item: "net", price: 7 }], "orders");
    await shows(page.getByRole("tabpanel"), '"total":21');
  });

  hostTest(
    "only the shadow that is shown is promoted, and a shadow can be removed",
    { expected: /status of 40[49]/ },
    async (page, host) => {
      await host.ask("PUT", "jobs/shop", { job: doubling(2) });
      await host.ask("PUT", "jobs/shop/shadow", { job: doubling(3) });
      await openJob(page, host, "shop");
      await button(region(page, "Shadow"), "Promote").click();
      await host.ask("PUT", "jobs/shop/shadow", { job: doubling(4) });
      await button(dialog(page), "Promote").click();
      await shows(dialog(page).getByRole("alert"), "another shadow");
      await button(dialog(page), "Cancel").click();

      await button(region(page, "Shadow"), "Remove").click();
      await button(dialog(page), "Remove").click();
      await region(page, "Shadow").waitFor({ state: "detached" });
      const { version, shadow } = await host.ask("GET", "jobs/shop");
      assert.deepEqual([version, shadow], [1, undefined]);
    },
  );
});
