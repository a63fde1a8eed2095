import { h } from "./dom.js";
import { baseName, moment } from "./format.js";
import { card, table } from "./parts.js";

/** @import { Version, View } from "./shapes.js" */

/** @type {[string, string?][]} */
const COLUMNS = [["Version"], ["Deployed (UTC)"], ["By", "wide"], ["Files"]];

/** @param {View} view */
export function versions({ versions }) {
  return versions.length > 0 && card("Versions", null, table(COLUMNS, versions.map(row)));
}

/** @param {Version} version @param {number} index */
function row({ number, deployed_at, deployed_by, restores, file, folder, components }, index) {
  const tags = [
    h("span", null, number),
    index === 0 && h("span.tag.info", null, "Current"),
    restores !== null && h("span.tag", null, `Rollback to ${restores}`),
  ];
  const modules = components.map(([path, digest]) =>
    h(
      "div",
      { title: `${path}\n${digest}` },
      baseName(path),
      " ",
      h("span.quiet.mono", null, digest.slice(0, 8)),
    ),
  );
  const place = folder && h("div.quiet", null, "Paths start in ", h("span.mono", null, folder));
  return h(
    "tr",
    { key: number },
    h("th", { scope: "row" }, h("div.tags", null, tags)),
    h("td", null, moment(Date.parse(deployed_at))),
    h("td.wide", null, deployed_by),
    h("td.files", null, h("div", null, file), modules, place),
  );
}
