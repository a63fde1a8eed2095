// The console of a host, as its users meet it.

import assert from "node:assert/strict";
import { describe } from "node:test";

import { enter } from "./browser.mjs";
import { guest } from "./host.mjs";
import {
  assertFits,
  button,
  counting,
  feed,
  openJob,
  painted,
  picture,
  region,
  shows,
  visit,
  hostTest,
} from "./support.mjs";

const heading = (page, name) => page.getByRole("heading", { name, level: 1, exact: true });

const labelling = (key) => `
sources.in.type = "http"
operators.seen = { type = "process", input = "in", ${key} = "page", component = "build/probe-unruly.wasm", config = { label = "\${LABEL}" } }
sinks.out = { type = "stdout", input = "seen" }
`;

// They mostly wait for the next refresh.
describe("the console of a host", { concurrency: 3 }, () => {
  hostTest(
    "only a right token signs in, and a revoked one signs out",
    { expected: /status of 401/ },
    async (page, host) => {
      const token = await host.addTenant("acme", "deploy");
      const signIn = async (token) => {
        await page.getByLabel("Token").fill(token);
        await button(page, "Sign in").click();
      };
      await page.goto(host.url);
      await signIn("wrong");
      await shows(page.getByRole("alert"), /token/);
      await signIn(host.token);
      await page.getByText("No jobs yet").waitFor();
      await page.reload();
      await heading(page, "Jobs").waitFor();
      await button(page, "Sign out").click();
      assert.equal(await page.evaluate(() => sessionStorage.length), 0);

      await enter(page, host.url, token);
      assert.ok(!page.url().includes(token));
      await host.ask("DELETE", "tenants/acme/tokens");
      await heading(page, "Sign in").waitFor();
      await shows(page.getByRole("alert"), /token/);
    },
  );

  hostTest(
    "a job is deployed by upload, swapped and rolled back",
    { expected: /status of 422/ },
    async (page, host) => {
      const dialog = page.getByRole("dialog");
      const pick = (...files) => dialog.getByLabel("Choose a job file").setInputFiles(files);
      const nextResult = async (text) => {
        await host.post("labels", [visit(0)]);
        await shows(page.getByRole("tabpanel"), text);
      };
      await enter(page, host.url, host.token);
      await button(page, "Deploy a job").click();
      await pick(host.write("labels.toml", labelling("kye")), guest("probe-unruly.wasm"));
      await dialog.getByLabel("LABEL", { exact: true }).fill("first");
      await button(dialog, "Deploy").click();
      await shows(dialog.getByRole("alert").locator("pre"), "kye");
      assert.deepEqual((await host.ask("GET", "jobs")).jobs, []);

      const mended = host.write("labels.toml", labelling("key"));
      await pick(mended);
      await shows(dialog, "Uploads probe-unruly.wasm");
      await button(dialog, "Deploy").click();
      await heading(page, "labels").waitFor();
      await nextResult('"count":1,"label":"first"');

      await button(page, "Deploy a new version").click();
      await pick(mended);
      await shows(dialog, "Keeps the current one");
      await dialog.getByLabel("LABEL", { exact: true }).fill("second");
      await button(dialog, "Deploy").click();
      await shows(page.getByRole("status"), "Deployed version 2");
      await nextResult('"count":2,"label":"second"');

      await button(page, "Roll back").click();
      await button(dialog, "Roll back").click();
      await shows(region(page, "Versions"), "Rollback to 1");
      await nextResult('"count":3,"label":"first"');
    },
  );

  hostTest("a window waits and fires, and a record is late", async (page, host) => {
    await host.deploy("visits", counting());
    await host.post("visits", [visit(4)]);
    await openJob(page, host, "visits");
    await picture(page, "1 record on time, 0 late, 0 firings").waitFor();
    await shows(region(page, "Diagnosis"), "counts");
    await shows(await feed(page, "Results"), "No results");

    await host.post("visits", [visit(2), visit(13)]);
    await shows(page.getByRole("tabpanel"), '"visits":2');
    await picture(page, "1 firing").waitFor();
    await shows(region(page, "Partitions"), "2025-06-01 09:00:10");

    const late = await feed(page, "Late");
    await button(page, "Pause").click();
    await host.post("visits", [visit(5, "/tardy")]);
    await picture(page, "1 late").waitFor();
    await shows(late, "No late records");
    await button(page, "Resume").click();
    await shows(late, "/tardy");
    for (const mark of ["record", "late", "fired", "line-0"]) await painted(page, mark);

    await page.getByLabel("Step", { exact: true }).selectOption("timed");
    await picture(page, "in timed").waitFor();
  });

  hostTest("a timestamp from the future is named, and kept off the scale", async (page, host) => {
    await host.deploy("visits", counting());
    const future = { page: "/home", ts: Date.UTC(2999, 0) };
    await host.post("visits", [
      visit(1),
      visit(2),
      future,
      ...Array.from({ length: 30 }, (_, index) => visit(3 + index)),
    ]);
    await openJob(page, host, "visits");
    await shows(region(page, "Diagnosis").getByRole("heading"), "One timestamp, 2999-01-01");
    await shows(region(page, "Event time"), "Off the scale, as far as 2999-01-01");
    await shows(region(page, "Event time"), "Event time, 2025-06-01 UTC");
    await button(page, "Widen the scale").click();
    await shows(region(page, "Event time"), /Event time, \S+ to 2999/);
  });

  hostTest("markup in records, keys and logs stays text", async (page, host) => {
    const markup = (where) => `<img src=x onerror=alert(1)><b id=planted>${where}</b>`;
    const logging = `operators.logged = { type = "map", input = "timed", component = "toolbox.wasm" }`;
    await host.deploy(
      "visits",
      counting().replace('input = "timed"', 'input = "logged"') + logging,
    );
    await host.post("visits", [
      { ...visit(1, markup("key")), log: markup("log") },
      { ts: markup("bad") },
      visit(20),
      visit(2, markup("late")),
    ]);
    await openJob(page, host, "visits");
    for (const [name, where] of Object.entries({
      Results: "key",
      Late: "late",
      Bad: "bad",
      Log: "log",
    })) {
      await shows(await feed(page, name), markup(where));
      assert.equal(await page.locator("img, #planted").count(), 0);
    }
  });

  hostTest("jobs come a page at a time, the troubled first", async (page, host) => {
    for (let number = 1; number <= 51; number++) {
      await host.deploy(
        `job-${number}`,
        'sources.in.type = "http"\nsinks.out = { type = "stdout", input = "in" }',
      );
      // A job that never gets a record is troubled too, after some seconds.
      await host.post(`job-${number}`, [{}]);
    }
    await host.deploy("wrong", counting());
    await host.post(
      "wrong",
      Array.from({ length: 30 }, () => ({ ts: "never" })),
    );
    await enter(page, host.url, host.token);
    const names = page.getByRole("table").getByRole("link");
    await shows(page.getByRole("row").nth(1), /wrong.*Bad records/);
    assert.equal(await names.count(), 50);
    await button(page, "Next").click();
    await shows(page.getByRole("status"), "51–52 of 52");
    await page.getByLabel("Filter jobs").fill("bad rec");
    assert.deepEqual(await names.allTextContents(), ["wrong"]);
  });

  hostTest("a token sees only what its scope allows", async (page, host) => {
    const reader = await host.addTenant("acme", "read");
    await host.deploy("visits", counting(), "acme");
    await host.deploy("visits", counting(), "acme");
    const controls = page.getByRole("button", { name: /Deploy|Roll back|Start|Stop/ });
    await enter(page, host.url, reader);
    await page.getByRole("link", { name: "visits" }).waitFor();
    assert.equal(await controls.or(page.getByRole("link", { name: "Tenants" })).count(), 0);
    await page.getByRole("link", { name: "visits" }).click();
    await region(page, "Versions").waitFor();
    assert.equal(await controls.count(), 0);

    // The old page goes before the new token's session is known.
    await page.route("**/console/session", async (route) => {
      await region(page, "Versions").waitFor({ state: "detached" });
      await route.continue();
    });
    await enter(page, host.url, await host.addTenant("devices", "send"));
    await page.getByText("This token can only send records").waitFor();
  });

  hostTest("the administrator sees each tenant's use and jobs", async (page, host) => {
    await host.addTenant("acme", "read", { max_jobs: 4 });
    await host.deploy("theirs", counting(), "acme");
    await host.deploy("ours", counting());
    await enter(page, host.url, host.token, "#/tenants");
    await shows(region(page, "acme"), /Jobs\s*1 of 4/);
    await page.getByRole("link", { name: "acme" }).click();
    await page.getByRole("link", { name: "theirs" }).click();
    await region(page, "Steps").waitFor();
    await page.goBack();
    await page.getByLabel("Tenant", { exact: true }).selectOption("admin");
    await page.getByRole("link", { name: "ours" }).waitFor();
    assert.equal(await page.getByRole("link", { name: "theirs" }).count(), 0);
  });

  hostTest(
    "a removed job and a lost host are said to be so",
    { expected: /status of 404|ERR_CONNECTION|ERR_EMPTY/ },
    async (page, host) => {
      await host.deploy("visits", counting());
      await openJob(page, host, "visits");
      await region(page, "Steps").waitFor();
      await host.ask("DELETE", "jobs/visits");
      await page.getByText("This job has been removed").waitFor();
      await host.kill();
      await shows(page.getByRole("alert"), "The host cannot be reached");
    },
  );

  hostTest(
    "the keyboard alone finds a job, reads its feeds, and stops and starts it",
    async (page, host) => {
      const tabTo = async (target, key = "Tab") => {
        await target.waitFor();
        for (
          let presses = 0;
          !(await target.evaluate((each) => each === document.activeElement));
          presses++
        ) {
          assert.ok(presses < 30, `${key} does not reach ${target}`);
          await page.keyboard.press(key);
        }
      };
      await host.deploy("other", counting());
      await host.deploy("visits", counting());
      await page.goto(host.url);
      await tabTo(page.getByLabel("Token"));
      await page.keyboard.insertText(host.token);
      await page.keyboard.press("Enter");
      await tabTo(page.getByLabel("Filter jobs"));
      await page.keyboard.type("vis");
      assert.equal(await page.getByRole("link", { name: "other" }).count(), 0);
      await tabTo(page.getByRole("link", { name: "visits" }));
      await page.keyboard.press("Enter");

      await tabTo(page.getByRole("tab", { name: "Results" }));
      await host.post("visits", [visit(20), visit(1, "/tardy")]);
      await page.getByRole("tab", { name: "Late 1" }).waitFor();
      // The refresh has left the focus where it was.
      await page.keyboard.press("ArrowRight");
      await shows(page.getByRole("tabpanel"), "/tardy");

      for (const [command, state] of [
        ["Stop", "stopped"],
        ["Start", "running"],
      ]) {
        await tabTo(button(page.getByRole("main"), command), "Shift+Tab");
        await page.keyboard.press("Enter");
        await tabTo(button(page.getByRole("dialog"), command));
        await page.keyboard.press("Enter");
        await page.getByRole("dialog").waitFor({ state: "detached" });
        assert.equal((await host.ask("GET", "jobs/visits")).state, state);
      }
    },
  );

  hostTest(
    "every page is accessible in both themes, and fits a narrow screen",
    { colorScheme: "dark" },
    async (page, host) => {
      const name = "a-job-with-a-long-name-".padEnd(64, "x");
      const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      const check = () => assertFits(page);
      await host.addTenant("acme", "read");
      await host.deploy(name, counting());
      await host.post(name, [visit(1, "/".repeat(300)), visit(20), visit(2), { ts: "never" }]);
      await page.goto(host.url);
      await heading(page, "Sign in").waitFor();
      await check();
      await enter(page, host.url, host.token, "#/tenants");
      await region(page, "acme").waitFor();
      await check();
      await page.getByRole("link", { name: "Jobs" }).click();
      await page.getByRole("link", { name }).waitFor();
      await check();
      await page.getByRole("link", { name }).click();
      await picture(page, "1 late").waitFor();
      await check();

      const dark = await background();
      await button(page, "Use the light theme").click();
      assert.notEqual(await background(), dark);
      await button(page, "Use the dark theme").click();

      await button(page, "Deploy a new version").click();
      await page
        .getByLabel("Choose a job file")
        .setInputFiles(host.write("job.toml", labelling("key")));
      await page.getByText("Needs a file").waitFor();
      await page.getByText("Advanced").click();
      await check();
    },
  );

  hostTest("a job's page says where its state is", async (page, host) => {
    await host.deploy("large", `state.memory = "64KiB"\ncheckpoint.every = "100ms"\n${counting()}`);
    const visits = Array.from({ length: 5000 }, (_, number) => visit(1, `/${number}`));
    await host.post("large", [...visits, ...visits]);
    await openJob(page, host, "large");
    const storage = region(page, "Storage");
    await shows(storage, /Memory\s*Disk\s*Hit rate\s*Last checkpoint/);
    await shows(storage, /\d KiB\s*[\d.]+ [KM]iB\s*5\d%\s*[\d.]+ [KM]iB, of which .* new, in /);
    await assertFits(page);
  });
});
