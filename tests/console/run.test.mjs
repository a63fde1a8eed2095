// `run --console` and `run --report`.

import assert from "node:assert/strict";
import { join } from "node:path";
import { describe } from "node:test";
import { pathToFileURL } from "node:url";

import { lines } from "./host.mjs";
import {
  assertAccessible,
  button,
  counting,
  feed,
  painted,
  picture,
  region,
  shows,
  visit,
  pageTest,
} from "./support.mjs";

const controls = (page) => page.getByRole("button", { name: /Deploy|Roll back|Start|Stop/ });

/** Runs the job on those records, and opens its report. Returns all else that the page asks for. */
async function openReport(page, plimsoll, records) {
  plimsoll.write("visits.jsonl", lines(records));
  const job = plimsoll.write("visits.toml", counting('{ type = "file", path = "visits.jsonl" }'));
  plimsoll.start("run", job, "--report", "r.html");
  assert.equal(await plimsoll.exited, 0, plimsoll.stderr);
  const url = pathToFileURL(join(plimsoll.folder, "r.html")).href;
  const others = [];
  page.on("request", (request) => others.push(request.url()));
  await page.goto(url);
  await region(page, "Steps").waitFor();
  return others.filter((other) => other !== url && !other.startsWith("data:"));
}

describe("a run", { concurrency: 3 }, () => {
  pageTest("a run shows its one job", async (page, plimsoll) => {
    const job = plimsoll.write("visits.toml", counting('{ type = "stdin" }'));
    plimsoll.start("run", job, "--console", "127.0.0.1:0");
    const [, url] = await plimsoll.until("its address", () =>
      /console at (\S+#token=\S+)\s/.exec(plimsoll.stderr),
    );
    await page.goto(url);
    await page.getByRole("heading", { name: "visits", level: 1 }).waitFor();
    assert.ok(!page.url().includes("token"));

    plimsoll.child.stdin.write(lines([visit(1), visit(2), visit(13)]));
    await shows(page.getByRole("tabpanel"), '"visits":2');
    await picture(page, "1 firing").waitFor();
    assert.equal(await controls(page).or(page.getByRole("navigation")).count(), 0);
  });

  pageTest(
    "a report is one file that needs no network",
    { offline: true },
    async (page, plimsoll) => {
      const markup = "</script><!--<b id=planted>";
      const records = [
        visit(1, markup),
        visit(13),
        visit(2, "/tardy"),
        ...[14, 15, 16, 17, 18, 19, 20].map((second) => visit(second)),
      ];
      assert.deepEqual(await openReport(page, plimsoll, records), []);
      await picture(page, "9 records on time, 1 late").waitFor();
      await painted(page, "late");
      await shows(await feed(page, "Results"), markup);
      await shows(await feed(page, "Late"), "/tardy");
      assert.equal(
        await controls(page).or(button(page, "Pause")).or(page.locator("#planted")).count(),
        0,
      );
      await assertAccessible(page);

      await button(page, "Zoom in").click();
      await picture(page, "5 records on time, 0 late").waitFor();
      await button(page, "Show all").click();
      await page.getByLabel("Step", { exact: true }).selectOption("timed");
      await picture(page, "in timed").waitFor();
    },
  );

  pageTest(
    "a report copes with no record, one at the start of 1970, and the ends of time",
    async (page, plimsoll) => {
      await openReport(page, plimsoll, []);
      await shows(region(page, "Event time"), /No (records|picture) to show/);
      await openReport(page, plimsoll, [{ ts: 0 }]);
      await shows(region(page, "Event time"), "1970-01-01");
      await painted(page, "record");
      await openReport(page, plimsoll, [{ ts: -9e18 }, { ts: 9e18 }]);
      await painted(page, "record");
    },
  );
});
