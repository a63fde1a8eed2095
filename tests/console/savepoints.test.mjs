// Savepoints, rewinds and trials on a job's page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { enter } from "./browser.mjs";
import { eventually } from "./host.mjs";
import { assertFits, button, hostTest, openJob, region, shows } from "./support.mjs";

const scaling = (factor) => `
checkpoint.retain = "1h"
sources.in.type = "http"
operators.scaled = { type = "sql", input = "in", query = "SELECT CAST(n AS INT) * ${factor} AS n FROM \`in\`" }
sinks.out = { type = "file", input = "scaled", path = "out.jsonl" }
`;

hostTest(
  "a savepoint is taken, gone back to after its effects are shown, and deleted",
  { expected: /status of 409/ },
  async (page, host) => {
    const has = (...numbers) => {
      const text = numbers.map((n) => `{"n":${n}}\n`).join("");
      return eventually(text, () => readFileSync(join(host.folder, "out.jsonl"), "utf8") === text);
    };
    await host.deploy("j", scaling(1));
    await host.post("j", [{ n: 1 }]);
    await openJob(page, host, "j");
    const [card, dialog] = [region(page, "Savepoints"), page.getByRole("dialog")];
    async function take(name) {
      await button(card, "Take a savepoint").click();
      await dialog.getByRole("textbox", { name: "Name" }).fill(name);
      await button(dialog, "Take it").click();
    }
    await take("good");
    await card.getByRole("img", { name: /checkpoints and 1 savepoint since/ }).waitFor();
    await take("good");
    await shows(dialog.getByRole("alert"), "already");
    await button(dialog, "Cancel").click();

    await host.deploy("j", scaling(100));
    await host.post("j", [{ n: 2 }]);
    await has(1, 200);
    await host.ask("PUT", "jobs/j", { job: scaling(2), trial: "1h" });
    await shows(page.locator(".notice"), "Version 3 is on trial until");
    await card.locator(".savepoint").click();
    const effects = dialog.getByRole("list", { name: "What each sink gets again" });
    await shows(effects, "Sink out: file out.jsonl is cut back from 18 to 8 bytes");
    await dialog.getByLabel("To", { exact: true }).selectOption({ index: 0 });
    await shows(effects, "file out.jsonl keeps its 18 bytes");
    await assertFits(page);
    await button(dialog, "Cancel").click();
    await has(1, 200);

    await button(card, "Rewind to good").click();
    await shows(effects, "from 18 to 8 bytes");
    await button(dialog, "Rewind").click();
    await shows(page.getByRole("status"), "Rewound j to");
    await has(1, 4);
    await assertFits(page);

    await button(card, "Delete good").click();
    await button(dialog, "Delete").click();
    await card.getByRole("img", { name: /and 0 savepoints/ }).waitFor();
    assert.deepEqual((await host.ask("GET", "savepoints")).savepoints, []);

    const reader = await host.addTenant("acme", "read");
    await host.deploy("k", scaling(1).replace(/"file"(.*), path.* }/, '"stdout"$1 }'), "acme");
    await host.ask("PUT", "jobs/k/savepoints/theirs?tenant=acme");
    await button(page, "Sign out").click();
    await enter(page, host.url, reader, "#/jobs/k");
    await shows(card, "theirs");
    assert.equal(await card.getByRole("button").count(), 0);
  },
);
