// `node screenshot.mjs FILE.png` feeds a host made-up readings as they would come over a poor
// network, and saves a picture of the job's page.

import { setTimeout as sleep } from "node:timers/promises";

import { enter, launch } from "./browser.mjs";
import { Host } from "./host.mjs";

const SECONDS = 28;
const TICK = 50;
const WINDOW = 5000;
const JOB = `
sources.readings.type = "http"

[operators.timed]
type = "timestamps"
input = "readings"
field = "time"
watermarks = "bounded"
max_delay = "3s"

[operators.per_pump]
type = "window"
input = "timed"
key = "pump"
window = "tumbling"
size = "${WINDOW}ms"
aggregate = { litres = "sum(litres)" }

[sinks.totals]
type = "stdout"
input = "per_pump"

[sinks.stragglers]
type = "stdout"
input = "per_pump.late"
`;

let seed = 7;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;

/** Most are a second or so old. Now and then one has been stuck for much longer. */
function reading(now, mayStraggle) {
  const delay = random() < 0.025 && mayStraggle ? 7000 + 5000 * random() : 2900 * random() ** 2;
  const pump = ["north", "east", "south", "west"][Math.floor(4 * random())];
  return { pump, litres: Math.ceil(20 * random()), time: Math.round(now - delay) };
}

const host = new Host();
const browser = await launch();
try {
  await host.serve();
  await host.deploy("pumps", JOB);
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await enter(page, host.url, host.token, "#/jobs/pumps");

  // Windows count from 1970, so this puts them in the same place each time.
  const start = Math.ceil(Date.now() / WINDOW) * WINDOW + 3000;
  for (let elapsed = 0; elapsed < SECONDS * 1000; elapsed += TICK) {
    await sleep(Math.max(start + elapsed - Date.now(), 0));
    await host.post("pumps", [reading(start + elapsed, elapsed > 10_000)], "readings");
  }
  const steps = await page.getByRole("region", { name: "Steps" }).boundingBox();
  const clip = { x: 0, y: 0, width: 1280, height: steps.y + steps.height + 15 };
  await page.screenshot({ path: process.argv[2], fullPage: true, clip });
} finally {
  await browser.close();
  await host.close();
}
