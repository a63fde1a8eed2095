// A key's state, usage, secrets and the library.

import assert from "node:assert/strict";
import { describe } from "node:test";

import { enter } from "./browser.mjs";
import { guest } from "./host.mjs";
import {
  assertFits,
  button,
  counting,
  hostTest,
  openJob,
  region,
  shows,
  visit,
} from "./support.mjs";

const cells = (row) => row.locator("th, td").allTextContents();

const LABELLING = `
sources.in.type = "http"
operators.seen = { type = "process", input = "in", key = "page", component = "library:counter@1.0", config.label = "\${secret:word}" }
sinks.out = { type = "stdout", input = "seen" }
`;

describe("a host that is shared", { concurrency: 3 }, () => {
  hostTest("a key is looked up, and its text stays text", async (page, host) => {
    const odd = "<b>/a</b>";
    await host.deploy("visits", counting());
    await host.post("visits", [
      visit(1, odd),
      visit(2, odd),
      '{"page":9007199254740993,"ts":1748768403000}',
    ]);
    await openJob(page, host, "visits");
    const card = region(page, "A key's state");
    const lookUp = async (key) => {
      await card.getByLabel("Key", { exact: true }).fill(key);
      await button(card, "Look up").click();
    };
    await lookUp(odd);
    await shows(card.getByRole("row"), /09:00:00Z to .*09:00:10Z[^]*"<b>\/a<\/b>".*"visits":2/);
    await assertFits(page);
    await lookUp("9007199254740993");
    await shows(card.getByRole("status"), "holds this for the key 9007199254740993.");
    await host.ask("POST", "jobs/visits/stop");
    await lookUp("nobody");
    await shows(card.getByRole("status"), /holds nothing .* from the checkpoint/);
  });

  hostTest(
    "usage has every tenant for the administrator, and else only one",
    async (page, host) => {
      const token = await host.addTenant("acme", "read");
      await host.deploy("visits", counting(), "acme");
      await host.ask(
        "POST",
        "jobs/visits/sources/in?tenant=acme",
        [1, 2, 30].map((at) => JSON.stringify(visit(at))).join("\n"),
      );
      await host.ask("POST", "jobs/visits/stop?tenant=acme&drain=true");
      await enter(page, host.url, host.token);
      await page.getByRole("link", { name: "Usage" }).click();
      await region(page, "admin").waitFor();
      const row = region(page, "acme").getByRole("row", { name: /^visits/ });
      assert.deepEqual((await cells(row)).slice(2, 4), ["3", "2"]);
      await assertFits(page);

      await button(page, "Sign out").click();
      await enter(page, host.url, token, "#/usage");
      await row.waitFor();
      assert.equal(await region(page, "admin").count(), 0);
      await page.getByRole("link", { name: "Library" }).click();
      await page.getByText("No secrets yet").waitFor();
      assert.equal(await page.getByRole("main").getByRole("button").count(), 0);
    },
  );

  hostTest(
    "a job uses a component and a secret that the console has stored",
    { expected: /status of 409/ },
    async (page, host) => {
      const dialog = page.getByRole("dialog");
      const send = async (verb, outcome) => {
        await button(dialog, verb).click();
        await shows(page.getByRole("status"), outcome);
      };
      await enter(page, host.url, host.token, "#/library");
      await button(page, "Publish a component").click();
      await dialog.getByLabel("File").setInputFiles(guest("probe-unruly.wasm"));
      await dialog.getByLabel("Name").fill("counter");
      await dialog.getByLabel("Version").fill("1.0");
      await send("Publish", "Published counter@1.0");
      await shows(region(page, "Components").getByRole("row"), /counter@1.0.*admin.*process/);
      for (const name of ["word", "spare"]) {
        await button(page, "Set a secret").click();
        await dialog.getByLabel("Name").fill(name);
        await dialog.getByLabel("Value").fill("swordfish");
        await send("Store", `Stored ${name}`);
      }

      // The form asks for neither a file nor a value.
      await page.getByRole("link", { name: "Jobs" }).click();
      await button(page, "Deploy a job").click();
      await dialog.getByLabel("Job text").fill(LABELLING);
      await dialog.getByLabel("Name", { exact: true }).fill("labels");
      await send("Deploy", "Deployed version 1");
      await page.getByRole("link", { name: "Library" }).click();
      await button(page, "Change word").click();
      await dialog.getByLabel("Value").fill("marlinspike");
      await send("Store", "Job labels runs with the new value");
      await host.post("labels", [visit(0)]);
      const { entries } = await host.ask("GET", "jobs/labels/sinks/out?wait=20");
      assert.equal(entries[0].record.label, "marlinspike");

      await button(page, "Remove spare").click();
      await send("Remove", "Removed spare");
      assert.doesNotMatch(await page.content(), /swordfish|marlinspike/);
      await assertFits(page);
      await button(page, "Remove word").click();
      await button(dialog, "Remove").click();
      await shows(dialog.getByRole("alert"), "is in use by labels");
    },
  );
});
