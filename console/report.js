// The entry of `plimsoll run --report`: one view, from the document itself.

import { h, render } from "./dom.js";
import { SECOND, duration, moment } from "./format.js";
import { JobView } from "./job-view.js";
import { frame, heading, stateBadge } from "./parts.js";
import { followTheme } from "./theme.js";

/** @type {import("./shapes.js").View} */
const view = JSON.parse(document.getElementById("view")?.textContent ?? "");
const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const jobView = new JobView(draw, null);

function draw() {
  const when = `Ran for ${duration(view.seconds * SECOND)}, until ${moment(view.now)} UTC`;
  const head = heading(view.name, stateBadge(view.state), h("span.quiet", null, when));
  const page = h("div.page", null, head, jobView.sketch(view));
  render(app, frame({ links: h("span.quiet", null, "Report") }, page));
}

followTheme(draw);
draw();
