// `run --console` and `run --report`.

import assert from "node:assert/strict";
import { join } from "node:path";
import { describe } from "node:test";
import { pathToFileURL } from "node:url";

import { lines } from "./host.mjs";
import {
  assertAccessible,
  assertFits,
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

const FILE = '{ type = "file", path = "visits.jsonl" }';

const RANKING = `
  CREATE TABLE visits (ts BIGINT, at_time AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR at_time AS at_time)
  WITH ('connector' = 'filesystem', 'path' = 'visits.jsonl', 'format' = 'json');
  SELECT * FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY ts) AS place
    FROM TABLE(HOP(TABLE visits, DESCRIPTOR(at_time), INTERVAL '1' SECOND, INTERVAL '10' SECOND))
  ) WHERE place <= 1`;

/** Runs the job on those records, and opens its report. Returns all else that the page asks for. */
async function openReport(page, plimsoll, records, text = counting(FILE)) {
  plimsoll.write("visits.jsonl", lines(records));
  const job = plimsoll.write("visits", text);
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
    "a report's late share is of the records, with sliding windows too",
    async (page, plimsoll) => {
      const sliding = (name, size) => `
      operators.${name} = { type = "window", input = "timed", window = "sliding", size = "${size}", slide = "1s", aggregate.n = "count" }
      sinks.${name} = { type = "stdout", input = "${name}" }`;
      // Of the four, two are late for each of the three steps.
      const records = [visit(100), visit(1), visit(2), visit(101)];
      const job = counting(FILE) + sliding("five", "5s") + sliding("ten", "10s");
      await openReport(page, plimsoll, records, job);
      await shows(page.locator(".figures"), /Late\s*6\s*50% of those in/);
      // A ranking takes each record once for each of its ten windows.
      await openReport(page, plimsoll, records, RANKING);
      await shows(page.locator(".figures"), /Late\s*20\s*50% of those in/);
      await openReport(page, plimsoll, records);
      await shows(page.locator(".figures"), /Late\s*2\s*50% of those read/);
    },
  );

  pageTest("tune's page obeys max_ahead, and fits a phone", async (page, plimsoll) => {
    // Each tenth is three seconds behind, and one is a day ahead.
    const seconds = Array.from({ length: 2000 }, (_, at) => (at % 10 === 9 ? at - 4 : at));
    seconds[1000] += 86_400;
    const name = `${"a-long-name-".repeat(6)}.jsonl`;
    plimsoll.write(name, lines(seconds.map((second) => visit(second))));
    const job = counting(`{ type = "file", path = "${name}" }`);
    for (const [text, maxAhead] of [
      [job, "1m"],
      [job.replace('"2s"', '"2s", max_ahead = "1h"'), "1h"],
    ]) {
      plimsoll.start("tune", plimsoll.write("visits.toml", text), "--html", `${maxAhead}.html`);
      assert.equal(await plimsoll.exited, 0, plimsoll.stderr);
      await page.goto(pathToFileURL(join(plimsoll.folder, `${maxAhead}.html`)).href);
      await shows(page.locator("pre"), new RegExp(`max_delay = "3s"\nmax_ahead = "${maxAhead}"`));
      await shows(page.locator("main"), "200 of 1,999 records");
      const advised = await page.locator("tr.advised td").allTextContents();
      assert.deepEqual(advised.slice(0, 4), ["3s", "0", "100.00%", "0"]);
      await shows(page.getByRole("img", { name: "Timestamps" }), "top: 2025-06-01T09:33:18Z");
      await assertFits(page);
    }
  });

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
