// What a job's page says when something is wrong, and whether its remedies work there.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe } from "node:test";

import { enter } from "./browser.mjs";
import { eventually, lines } from "./host.mjs";
import {
  assertFits,
  button,
  counting,
  feed,
  hostTest,
  openJob,
  picture,
  region,
  shows,
  visit,
} from "./support.mjs";

const diagnosis = (page) => region(page, "Diagnosis");
const dialog = (page) => page.getByRole("dialog");
const ECHO = 'sources.in.type = "http"\nsinks.out = { type = "stdout", input = "in" }';

/** Waits for a finding, and returns its remedy, which names no command and no flag. */
async function remedyFor(page, heading) {
  const finding = diagnosis(page).locator(".finding").filter({ hasText: heading });
  const remedy = await finding.getByText("What to do").locator("..").textContent();
  assert.doesNotMatch(remedy, /plimsoll |--[a-z]/);
  return remedy;
}

async function postOnPage(page, records) {
  await button(page, "Post records").click();
  await dialog(page).getByRole("textbox", { name: "Records" }).fill(lines(records));
  await button(dialog(page), "Post").click();
  await dialog(page).waitFor({ state: "detached" });
}

/** Opens the job's text, lets `change` work on the form, and deploys. */
async function redeploy(page, change) {
  await button(page, "Deploy a new version").click();
  await page.waitForFunction(() => document.querySelector("textarea").value);
  await dialog(page).getByText("Waiting for the host").waitFor({ state: "detached" });
  await change(dialog(page).getByRole("textbox", { name: "Job text" }));
  await button(dialog(page), "Deploy").click();
  await dialog(page).waitFor({ state: "detached" });
}

const reaches = (host, job, check) =>
  eventually(`${check} for ${job}`, async () => check(await host.ask("GET", `jobs/${job}`)));

describe("a job in trouble", { concurrency: 3 }, () => {
  hostTest("a followed source whose files are all gone says so", async (page, host) => {
    const file = host.write("a.log", lines([visit(1)]));
    await host.deploy("visits", counting('{ type = "file", path = "*.log", follow = true }'));
    await openJob(page, host, "visits");
    await shows(region(page, "Partitions"), "a.log");
    rmSync(file);
    await shows(diagnosis(page), `No file matches *.log in ${host.folder}`);
    assert.match(await remedyFor(page, "No file matches"), /correct the source's path/);
    await page.getByRole("link", { name: "Jobs" }).click();
    await shows(page.getByRole("row"), /visits.*No file matches/);

    host.write("b.log", lines([visit(2)]));
    await reaches(host, "visits", ({ causes }) => !causes.includes("no_file"));
  });

  hostTest("a tenant and the administrator both see a ceiling used up", async (page, host) => {
    const token = await host.addTenant("acme", "read", { max_jobs: 1, max_disk_bytes: 1 << 20 });
    await host.deploy("echo", ECHO, "acme");
    await host.ask("POST", "jobs/echo/stop?tenant=acme");
    // The second is refused with 45% of the disk in use, as it would leave less than a quarter.
    const post = () =>
      host.ask("POST", "jobs/echo/sources/in?tenant=acme", lines([`"${"x".repeat(460 << 10)}"`]));
    await post();
    await assert.rejects(post(), /ceiling/);

    const full =
      /Jobs\s*1 of 1A further job is refused.*Disk\s*46\d KiB of 1 MiBPosts are refused/s;
    await enter(page, host.url, token);
    await shows(region(page, "Use against ceilings"), full);
    await shows(page.getByRole("row"), /echo.*Tenant at a ceiling/);
    await assertFits(page);
    await page.getByRole("link", { name: "echo" }).click();
    await shows(diagnosis(page), /uses 46\d(\.\d)?KiB of 1MiB under its disk ceiling/);
    await remedyFor(page, "Tenant at a ceiling");

    await enter(page, host.url, host.token, "#/tenants");
    await shows(region(page, "acme"), full);
    await host.ask("PATCH", "tenants/acme", { max_disk_bytes: 4 << 20 });
    await region(page, "acme").getByText("Posts are refused").waitFor({ state: "detached" });
  });

  hostTest("a silent window is mended by doing on the page what it says", async (page, host) => {
    await host.deploy("visits", counting());
    await openJob(page, host, "visits");
    assert.match(await remedyFor(page, "No record has come"), /“Post records”/);
    await postOnPage(page, [visit(10), visit(11)]);
    assert.match(
      await remedyFor(page, "All input has been quiet"),
      /press “Deploy a new version” and set advance_after on step timed/,
    );
    await redeploy(page, async (text) => {
      const job = await text.inputValue();
      await text.fill(job.replace('"2s"', '"2s", advance_after = "100ms"'));
    });
    await shows(page.getByRole("tabpanel"), '"visits":2');
  });

  hostTest("a job that takes posts is not told to use what cannot help it", async (page, host) => {
    await host.deploy("visits", counting());
    const again = Array.from({ length: 30 }, () => visit(1));
    await host.post("visits", [visit(100), ...again]);
    await openJob(page, host, "visits");
    const remedy = await remedyFor(page, "Late records");
    assert.match(remedy, /tick “Reset watermarks” under “Advanced”/);
    assert.doesNotMatch(remedy, /tune/);
    await redeploy(page, async () => {
      await dialog(page).getByText("Advanced").click();
      await dialog(page).getByLabel("Reset watermarks").check();
    });

    // Time has started over, so there is no watermark that could follow the clock.
    const quiet = await remedyFor(page, "All input has been quiet");
    assert.match(quiet, /Time starts with the next record/);
    await postOnPage(page, [visit(1), visit(13)]);
    await shows(page.getByRole("tabpanel"), '"window_end":"2025-06-01T09:00:10Z","visits":1');
  });

  hostTest("only a job that failed on a record is offered to skip it", async (page, host) => {
    await host.deploy("record", counting().replace('"2s"', '"2s", on_error = "fail"'));
    await host.post("record", [{}]);
    const sink = 'sinks.kept = { type = "file", path = "gone/kept.jsonl", input = "in" }';
    await host.deploy("file", `${ECHO}\n${sink}`);
    await host.ask("POST", "jobs/file/stop");
    rmSync(join(host.folder, "gone"), { recursive: true });
    host.write("gone", "");
    await assert.rejects(host.ask("POST", "jobs/file/start"));

    await openJob(page, host, "file");
    assert.doesNotMatch(await remedyFor(page, "Failed"), /Skip/);
    await button(page, "Start").click();
    assert.equal(await dialog(page).getByRole("checkbox").count(), 0);

    await page.evaluate(() => (location.hash = "#/jobs/record"));
    await shows(diagnosis(page), /the host has given up.*1 post with 1 record is waiting/);
    assert.match(await remedyFor(page, "Failed"), /tick “Skip the record that failed it”/);
    await button(page, "Start").click();
    await dialog(page).getByLabel("Skip the record that failed it").check();
    await button(dialog(page), "Start").click();
    await page.getByRole("tab", { name: "Bad 1" }).waitFor();
  });

  hostTest(
    "each record shows once, though the job reads it again after failures and a crash",
    { expected: /ERR_CONNECTION|ERR_EMPTY/ },
    async (page, host) => {
      // No checkpoint follows the first, so each run reads all the posts.
      const job = `${counting().replace('input = "timed"', 'input = "logged"')}
        checkpoint.every = "1h"
        operators.logged = { type = "map", input = "timed", component = "toolbox.wasm", on_error = "fail" }`;
      await host.deploy("visits", job);
      await openJob(page, host, "visits");
      const records = [
        { ...visit(1), log: "hello" },
        { ts: "never" },
        visit(20),
        visit(2, "/tardy"),
      ];
      await host.post("visits", records);
      async function eachShowsOnce() {
        const wanted = { Results: '"visits":1', Late: "/tardy", Bad: "never", Log: "] hello" };
        for (const [name, hasText] of Object.entries(wanted)) {
          const items = (await feed(page, name)).getByRole("listitem").filter({ hasText });
          await items.first().waitFor();
          assert.equal(await items.count(), 1, name);
        }
        await picture(page, "2 records on time, 1 late").waitFor();
      }
      await eachShowsOnce();

      await host.kill();
      await host.serve();
      await shows(await feed(page, "Log"), /hello\s*Logged 2 times/);
      await eachShowsOnce();

      await host.post("visits", [{ ...visit(21), fail: "map" }]);
      await shows(diagnosis(page), "the host has given up");
      await shows(await feed(page, "Log"), /hello\s*Logged 5 times/);
      await eachShowsOnce();
    },
  );

  hostTest("a stopped job shows how many posts wait", async (page, host) => {
    await host.deploy("echo", ECHO);
    await host.post("echo", [1]);
    await reaches(host, "echo", ({ read }) => read === 1);
    await host.ask("POST", "jobs/echo/stop");
    await host.post("echo", [2, 3, 4]);
    await openJob(page, host, "echo");
    await shows(diagnosis(page), "1 post with 3 records is waiting");
    await postOnPage(page, [5, 6]);
    await shows(diagnosis(page), /To go on, press “Start”. 2 posts with 5 records are waiting/);
    await page.getByRole("link", { name: "Jobs" }).click();
    await shows(page.getByRole("row"), /echo.*2 posts waiting/);

    await host.ask("POST", "jobs/echo/start");
    await page.getByText("posts waiting").waitFor({ state: "detached" });
  });

  hostTest(
    "late and bad records show with their causes after the job and the host have stopped",
    { expected: /ERR_CONNECTION|ERR_EMPTY/ },
    async (page, host) => {
      await host.deploy("visits", counting());
      await host.post("visits", [visit(20), visit(2, "/tardy"), { ts: "never" }]);
      await reaches(host, "visits", ({ late, bad }) => late === 1 && bad === 1);
      await host.ask("POST", "jobs/visits/stop");
      await host.kill();
      await host.serve();
      await openJob(page, host, "visits");
      await shows(await feed(page, "Bad"), /never.*record 3: .*ts/s);
      await shows(
        await feed(page, "Late"),
        /tardy.*record 2.*09:00:02Z was behind the watermark 2025-06-01T09:00:17.999Z/s,
      );
    },
  );
});
