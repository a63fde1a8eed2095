// `node watch.mjs URL TOKEN JOB` opens that job's page, prints `open`, and keeps it so until
// standard input closes.

import { once } from "node:events";

import { enter, launch } from "./browser.mjs";

const [url, token, job] = process.argv.slice(2);
const browser = await launch();
try {
  const page = await browser.newPage();
  await enter(page, url, token, `#/jobs/${job}`);
  await page.getByRole("region", { name: "Diagnosis" }).waitFor();
  console.log("open");
  await once(process.stdin.resume(), "end");
} finally {
  await browser.close();
}
