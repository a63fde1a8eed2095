// Headless Chromium, from the system, driven by the packages in $PLIMSOLL_NODE_TOOLS.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** The path in that environment variable, or else `usual` in the checkout. */
export function located(variable, usual) {
  const checkout = fileURLToPath(new URL("../..", import.meta.url));
  return resolve(process.env[variable] || join(checkout, usual));
}

export const requireTool = createRequire(
  join(located("PLIMSOLL_NODE_TOOLS", "target/tools/node"), "index.js"),
);

export function launch() {
  const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = candidates.find(existsSync);
  if (!executablePath) throw new Error("`chromium` is not on the PATH");
  return requireTool("playwright-core").chromium.launch({ executablePath });
}

/** Opens the console at `url`, signed in, and goes on to `route`. */
export async function enter(page, url, token, route) {
  await page.goto(`${url.replace(/\/$/, "")}/#token=${token}`);
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  if (route) await page.evaluate((hash) => (location.hash = hash), route);
}
