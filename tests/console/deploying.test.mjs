// Deploys and rollbacks from the page, when they do not go straight through.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe } from "node:test";

import { enter } from "./browser.mjs";
import { lines } from "./host.mjs";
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

const dialog = (page) => page.getByRole("dialog");
const field = (page, name) => dialog(page).getByRole("textbox", { name });
const pick = (page, file) => dialog(page).getByLabel("Choose a job file").setInputFiles(file);
const echo = (sink) =>
  `sources.in.type = "http"\nsinks.${sink} = { type = "stdout", input = "in" }\n`;

async function openForm(page, host) {
  await enter(page, host.url, host.token);
  await button(page, "Deploy a job").click();
}

async function openNewVersion(page) {
  await button(page, "Deploy a new version").click();
  await page.waitForFunction(() => document.querySelector("textarea").value);
  await dialog(page).getByText("Waiting for the host").waitFor({ state: "detached" });
}

/** Sends the form and closes it while the request is still on its way. Returns what lets that go on. */
async function sendAndClose(page) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const hold = async (route) => {
    if (route.request().method() === "PUT") await released;
    await route.continue();
  };
  await page.route("**/v1/jobs/*", hold);
  await button(dialog(page), "Deploy").click();
  await button(dialog(page), "Close").click();
  return release;
}

describe("deploying from the page", { concurrency: 3 }, () => {
  hostTest("a new version keeps the job's folder, and shows it", async (page, host) => {
    const folder = join(host.folder, "harbour");
    mkdirSync(folder);
    host.write("harbour/in.jsonl", lines([visit(1)]));
    const job = counting('{ type = "file", path = "in.jsonl", follow = true }');
    await host.ask("PUT", "jobs/visits", { job, folder });
    await openJob(page, host, "visits");
    await shows(region(page, "Versions"), folder);

    await openNewVersion(page);
    await pick(page, host.write("next.toml", job.replace("2s", "3s")));
    assert.equal(await field(page, "Folder").inputValue(), folder);
    await button(dialog(page), "Deploy").click();
    await shows(page.getByRole("status"), "Deployed version 2");
    assert.equal((await host.ask("GET", "jobs/visits")).folder, folder);
    host.append("harbour/in.jsonl", lines([visit(2), visit(30)]));
    await shows(page.getByRole("tabpanel"), '"visits":2');

    await openNewVersion(page);
    await field(page, "Folder").fill(host.folder);
    await button(dialog(page), "Deploy").click();
    await shows(page.getByRole("status"), "Deployed version 3");
    assert.equal((await host.ask("GET", "jobs/visits")).folder, host.folder);
  });

  hostTest(
    "a rollback names its version, and is refused if another deploy has landed",
    { expected: /status of 409/ },
    async (page, host) => {
      for (const sink of ["first", "second"]) await host.deploy("echo", echo(sink));
      await openJob(page, host, "echo");
      await button(page, "Roll back").click();
      await shows(dialog(page).getByRole("heading"), "back to version 1");
      await host.deploy("echo", echo("third"));
      await button(dialog(page), "Roll back").click();
      await shows(dialog(page).getByRole("alert"), "to version 2 and not to version 1");
      assert.equal((await host.ask("GET", "jobs/echo")).version, 3);

      await button(dialog(page), "Cancel").click();
      await shows(page.locator(".heading"), "Version 3");
      await button(page, "Roll back").click();
      await shows(dialog(page).getByRole("heading"), "back to version 2");
      await button(dialog(page), "Roll back").click();
      await shows(page.getByRole("status"), "what version 2 ran");
      await shows(region(page, "Steps"), "second");
    },
  );

  hostTest(
    "a deploy replaces only the version that the form named",
    { expected: /status of 409/ },
    async (page, host) => {
      await host.deploy("echo", echo("first"));
      await openJob(page, host, "echo");
      await openNewVersion(page);
      await shows(dialog(page), "replaces version 1");
      await host.deploy("echo", echo("second"));
      await button(dialog(page), "Deploy").click();
      await shows(dialog(page).getByRole("alert"), "is at version 2");
      await shows(dialog(page), "replaces version 2");
      await button(dialog(page), "Deploy").click();
      await shows(page.getByRole("status"), "Deployed version 3");
    },
  );

  hostTest(
    "the outcome of a deploy is shown though its form was closed",
    { expected: /status of 422/ },
    async (page, host) => {
      await openForm(page, host);
      await pick(page, host.write("echo.toml", echo("out").replace("input", "inptu")));
      await shows(dialog(page), "starts a new job");
      let release = await sendAndClose(page);
      await shows(page.getByRole("status"), "Waiting for the deploy of echo");
      await page.getByRole("link", { name: "Tenants" }).click();
      release();
      await shows(page.getByRole("alert"), /The deploy of echo has failed.*inptu/s);
      await assertFits(page);

      await button(page, "Open the form again").click();
      await field(page, "Job text").fill(echo("out"));
      release = await sendAndClose(page);
      release();
      await shows(page.getByRole("status"), "Deployed version 1 of echo");
      assert.equal(await page.getByRole("alert").count(), 0);
      assert.ok(page.url().endsWith("#/tenants"));
    },
  );

  hostTest("a file that is edited after it was chosen is read again", async (page, host) => {
    await openForm(page, host);
    await pick(page, host.write("echo.toml", echo("old")));
    await shows(dialog(page), "starts a new job");
    const file = host.write("echo.toml", echo("edited"));
    await button(dialog(page), "Deploy").click();
    await shows(dialog(page).getByRole("alert"), "echo.toml has changed since you chose it");
    assert.deepEqual((await host.ask("GET", "jobs")).jobs, []);

    await pick(page, file);
    await page.waitForFunction(() => document.querySelector("textarea").value.includes("edited"));
    await dialog(page).getByText("Waiting for the host").waitFor({ state: "detached" });
    await button(dialog(page), "Deploy").click();
    await shows(region(page, "Steps"), "edited");
  });

  hostTest(
    "each fault of a file stands alone, and a success clears them",
    { expected: /status of 422/ },
    async (page, host) => {
      const wrong = counting().replace('"2s"', '"<b>soon</b>"').replace("tumbling", "tumbing");
      await openForm(page, host);
      await field(page, "Name").fill("visits");
      await field(page, "Job text").fill(`${wrong}parallelism = 0`);
      await button(dialog(page), "Deploy").click();
      const faults = dialog(page).getByRole("alert").getByRole("listitem");
      await faults.first().waitFor();
      const said = await faults.locator("p").allTextContents();
      assert.equal(said.length, 3);
      assert.match(said[0], /^Line 3: the duration/);
      await shows(faults.locator("mark"), "<b>soon</b>");
      assert.match(said[1], /^Line 4: .*Did you mean tumbling\?$/);
      assert.match(said[2], /^Line 6: /);
      await assertFits(page);

      await field(page, "Job text").fill(counting());
      await button(dialog(page), "Deploy").click();
      await region(page, "Steps").waitFor();
      await shows(page.getByRole("status"), "Deployed version 1");
      assert.equal(await page.getByRole("alert").count(), 0);

      // Nor does a success stay beside a later refusal.
      await openNewVersion(page);
      await field(page, "Job text").fill(wrong);
      await button(dialog(page), "Deploy").click();
      await faults.first().waitFor();
      assert.equal(await page.getByText("Deployed version 1").count(), 0);
    },
  );

  hostTest("pasted text is deployed under the name in the form", async (page, host) => {
    const query = "CREATE TABLE t (n INT) WITH ('connector' = 'http'); SELECT n * 2 AS n FROM t";
    await openForm(page, host);
    await field(page, "Job text").fill(query);
    await button(dialog(page), "Deploy").click();
    await shows(dialog(page).getByRole("alert"), "The job has no name");
    await field(page, "Name").fill("doubled");
    await button(dialog(page), "Deploy").click();
    await page.getByRole("heading", { name: "doubled", level: 1 }).waitFor();
    await host.post("doubled", [{ n: 21 }], "t");
    await shows(page.getByRole("tabpanel"), '{"n":42}');

    // A job's own name fills the field.
    await page.getByRole("link", { name: "Jobs" }).click();
    await button(page, "Deploy a job").click();
    await field(page, "Job text").fill(`name = "doubled"\n${echo("out")}`);
    await shows(dialog(page), "replaces version 1 of doubled");
    assert.equal(await field(page, "Name").inputValue(), "doubled");
  });

  hostTest(
    "a refusal names the form's own options, and they get the deploy through",
    { expected: /status of 422/ },
    async (page, host) => {
      await host.deploy("visits", counting());
      await host.post("visits", [visit(1)]);
      await openJob(page, host, "visits");
      await shows(region(page, "Diagnosis"), "Next in step");
      await openNewVersion(page);
      await field(page, "Job text").fill(counting().replace('"10s"', '"20s"'));
      await button(dialog(page), "Deploy").click();
      const refusal = dialog(page).getByRole("alert");
      await shows(refusal, "“Drop the state of” counts");
      assert.doesNotMatch(await refusal.textContent(), /--[a-z]/);
      await field(page, "Drop the state of").fill("counts");
      await button(dialog(page), "Deploy").click();
      await shows(region(page, "Steps"), "20s long");
    },
  );
});
