// What the tests share: one browser for each file, pages that may not complain, and a small job.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { enter, launch, requireTool } from "./browser.mjs";
import { Host, PATIENCE, Plimsoll, eventually } from "./host.mjs";

const browser = await launch();
after(() => browser.close());

export const START = Date.UTC(2025, 5, 1, 9);
export const visit = (second, page = "/home") => ({ page, ts: START + second * 1000 });

/** Counts visits in windows of ten seconds, with a watermark two seconds behind. */
export const counting = (source = '{ type = "http" }') => `
sources.in = ${source}
operators.timed = { type = "timestamps", input = "in", field = "ts", watermarks = "bounded", max_delay = "2s", interval = "record" }
operators.counts = { type = "window", input = "timed", key = "page", window = "tumbling", size = "10s", aggregate = { visits = "count" } }
sinks.out = { type = "stdout", input = "counts" }
`;

/**
 * Runs `body` with a page and a `Plimsoll` of that class. It fails if the page logs an error that is
 * not `expected`, as the browser does for each breach of the content security policy.
 */
async function withPage(Kind, { expected, ...options }, body) {
  const context = await browser.newContext(options);
  const plimsoll = new Kind();
  const errors = [];
  try {
    context.setDefaultTimeout(PATIENCE);
    const page = await context.newPage();
    page.on("pageerror", (error) => errors.push(error.stack));
    page.on("console", (message) => {
      if (message.type() === "error" && !expected?.test(message.text()))
        errors.push(message.text());
    });
    if (plimsoll instanceof Host) await plimsoll.serve();
    await body(page, plimsoll);
  } finally {
    await context.close();
    await plimsoll.close();
    // They also say best why a wait was in vain.
    assert.deepEqual(errors, []);
  }
}

/** Like `test`, with the options of the browser's context and `expected`. */
const testWith =
  (Kind) =>
  (name, options, body = options) =>
    test(name, () => withPage(Kind, body === options ? {} : options, body));

export const pageTest = testWith(Plimsoll);
export const hostTest = testWith(Host);

export const openJob = (page, host, name) => enter(page, host.url, host.token, `#/jobs/${name}`);
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const picture = (page, name) => region(page, "Event time").getByRole("img", { name });

/** Waits until `locator` has that text in it. */
export const shows = (locator, hasText) => locator.filter({ hasText }).first().waitFor();

export async function feed(page, name) {
  await page.getByRole("tab", { name }).click();
  return page.getByRole("tabpanel");
}

/** Waits until the picture's canvas has a mark in the colour of that property of the theme. */
export function painted(page, name) {
  const isPainted = (canvas, name) => {
    const probe = document.body.appendChild(document.createElement("span"));
    probe.style.color = `var(--${name})`;
    const wanted = getComputedStyle(probe).color.match(/\d+/g);
    probe.remove();
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const isWanted = (at) =>
      wanted.every((value, channel) => Math.abs(data[at + channel] - value) < 8);
    return data.some((alpha, at) => at % 4 === 3 && alpha > 128 && isWanted(at - 3));
  };
  return eventually(`a mark for ${name}`, () => page.locator("canvas").evaluate(isPainted, name));
}

export async function assertAccessible(page) {
  if (!(await page.evaluate(() => "axe" in window)))
    await page.evaluate(requireTool("axe-core").source);
  // Preloading would fetch the style sheets by a route that the policy forbids.
  const { violations } = await page.evaluate(() =>
    window.axe.run({ preload: false, resultTypes: ["violations"] }),
  );
  assert.deepEqual(
    violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`)),
    [],
  );
}

/** The page is accessible and fits, both wide in the light theme and on a phone in the dark. */
export async function assertFits(page) {
  for (const [colorScheme, width] of [
    ["light", 1280],
    ["dark", 375],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await assertAccessible(page);
    // A card would clip what the page does not scroll to.
    const tooWide = await page.$$eval("html, .card, .table, dialog, .dialog-body", (all) =>
      all
        .filter((each) => each.scrollWidth > each.clientWidth)
        .map((each) => each.cloneNode().outerHTML),
    );
    assert.deepEqual(tooWide, []);
  }
}
