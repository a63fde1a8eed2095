// `node many-jobs.mjs URL TOKEN` times a host's jobs page: from asking for it until its first rows
// are painted, and from typing a job's name into the filter until the rows have followed.

import { launch } from "./browser.mjs";

const [url, token] = process.argv.slice(2);
const browser = await launch();
try {
  const page = await browser.newPage();
  await page.addInitScript(() => {
    // A task that a frame's callback starts runs once that frame is painted.
    window.painted = () =>
      new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
    window.firstRows = new Promise((done) => {
      const look = () => document.querySelector("tbody a") && done(window.painted());
      new MutationObserver(look).observe(document, { childList: true, subtree: true });
    });
  });
  await page.goto(`${url.replace(/\/$/, "")}/#token=${token}`);
  await page.locator("tbody a").first().waitFor();
  const first_rows_ms = await page.evaluate(() => window.firstRows);

  const name = await page.locator("tbody a").last().textContent();
  const filter_ms = await page.getByLabel("Filter jobs").evaluate(async (field, name) => {
    const start = performance.now();
    field.value = name;
    field.dispatchEvent(new Event("input"));
    return (await window.painted()) - start;
  }, name);
  const shown = await page.locator("tbody a").allTextContents();
  if (!shown.length || !shown.every((each) => each.includes(name)))
    throw new Error(`the filter for ${name} shows ${shown}`);
  console.log(
    JSON.stringify({ first_rows_ms: Math.round(first_rows_ms), filter_ms: Math.round(filter_ms) }),
  );
} finally {
  await browser.close();
}
