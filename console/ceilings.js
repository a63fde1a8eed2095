// A tenant's use against its ceilings, as the tenant and the administrator both see it.

import { h } from "./dom.js";
import { bytes, count } from "./format.js";
import { capital } from "./parts.js";

/** @import { Ceiling } from "./shapes.js" */

const COUNTED = new Set(["jobs", "workers"]);
const FILLING_UP = 0.75;

/** @param {Ceiling[]} ceilings */
export const uses = (ceilings) => h("dl.uses", null, ceilings.map(use));

/** @param {Ceiling} ceiling */
function use({ resource, used, ceiling, trouble }) {
  const format = COUNTED.has(resource) ? count : bytes;
  const share = used >= ceiling ? 1 : used / ceiling;
  const tone = trouble ? "bad" : share >= FILLING_UP && "warn";
  const meter = h("div.meter", { class: tone, vars: { share } });
  const figure = [h("strong", null, format(used)), h("span.quiet", null, ` of ${format(ceiling)}`)];
  const note = trouble && h("p.trouble", null, trouble);
  return h("div", null, h("dt", null, capital(resource)), h("dd", null, figure, meter, note));
}
