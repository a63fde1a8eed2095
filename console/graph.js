// The job's steps, each with its figures, and the edges between them.

import { h } from "./dom.js";
import { SECOND, bytes, duration, exact, lag, percent, precise, rate, short } from "./format.js";
import { layOut } from "./layout.js";
import { card } from "./parts.js";

/** @import { Route } from "./layout.js" */
/** @import { Step, View } from "./shapes.js" */

// In pixels, as job.css has them. Widths are the least, and grow with the page.
const WIDTH = 192;
const HEAD = 66;
const ROW = 20;
const GAP = 36;
const LETTER = 6;

/** @param {View} view */
export function graph(view) {
  if (!view.nodes.length) return null;
  const { slots, routes, columns, height } = layOut(
    view.nodes,
    (step) => HEAD + ROW * facts(step, view).length,
  );
  const longest = routes.reduce((most, { output }) => Math.max(most, output?.length ?? 0), 0);
  const gap = GAP + Math.min(longest, 16) * LETTER;
  const width = columns * (WIDTH + gap) - gap;
  const left = (/** @type {number} */ column) => column * (WIDTH + gap);
  const share = (/** @type {number} */ x) => `${(100 * x) / width}%`;
  const troubled = new Set(view.diagnosis.findings.map(({ step }) => step));

  /** @param {Route} route */
  function edge({ output, points }) {
    const legs = points.slice(1).map(([column, y], index) => {
      const [middle, from] = [left(column) - gap / 2, points[index][1]];
      return `H${left(column) - gap}C${middle} ${from} ${middle} ${y} ${left(column)} ${y}`;
    });
    const start = `M${left(points[0][0]) + WIDTH} ${points[0][1]}`;
    return h("path", { class: output && "side", d: start + legs.join("") });
  }

  /** @param {Route} route */
  function label({ output, points: [[column, y]] }) {
    const vars = { x: share(left(column) + WIDTH), y: `${y}px`, width: share(gap) };
    return output && h("span.port", { vars, "aria-hidden": true }, output);
  }

  /** @param {Step} step */
  function box(step) {
    const { column = 0, y = 0 } = slots.get(step.name) ?? {};
    const reads = step.inputs.map(({ from, output }) => (output ? `${from}.${output}` : from));
    const kind = [step.role === "step" ? step.type : `${step.type} ${step.role}`, step.detail]
      .filter(Boolean)
      .join(" · ");
    const name = step.role === "sink" ? step.name.replace(/^sinks\./, "") : step.name;
    const classes = [step.role, reads.length && "fed", troubled.has(step.name) && "troubled"];
    return h(
      "li.node",
      {
        key: step.name,
        class: classes.filter(Boolean).join(" "),
        vars: { x: share(left(column)), y: `${y}px`, width: share(WIDTH) },
      },
      h("h3", { title: step.name }, name),
      h("p.kind", { title: kind }, kind),
      reads.length > 0 && h("p.reads", null, `Reads ${reads.join(", ")}`),
      h(
        "dl",
        null,
        facts(step, view).map(([term, value]) =>
          h("div", { key: term }, h("dt", null, term), h("dd", { title: value }, value)),
        ),
      ),
    );
  }

  const lines = {
    viewBox: `0 0 ${width} ${height}`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  };
  const drawing = h(
    "div.graph",
    { vars: { least: `${width}px`, height: `${height}px` } },
    h("svg", lines, routes.map(edge)),
    h("ol", null, view.nodes.map(box)),
    routes.map(label),
  );
  return card(
    "Steps",
    null,
    h("div.graph-frame", { tabindex: 0, role: "group", "aria-label": "The job's graph" }, drawing),
  );
}

/** @param {Step} step @param {View} view @returns {[string, string][]} */
function facts(step, { state, is_live, now }) {
  const { counts, watermark, state_bytes, guest_seconds, guest_share, waiting_share } = step;
  const share = guest_share === null ? "" : ` · ${percent(guest_share)}`;
  const awaitsOne = state === "running" && (step.type === "timestamps" || step.type === "window");
  const reached = watermark === null ? awaitsOne && "None yet" : exact(watermark, 11, 19);
  /** @type {[string, string | false | null | undefined][]} */
  const all = [
    ["Rate", rate(step.rate)],
    [
      "Records",
      counts &&
        (step.role === "source"
          ? short(counts.emitted)
          : `${short(counts.taken)} in, ${short(counts.emitted)} out`),
    ],
    ["Late", counts?.late ? short(counts.late) : null],
    ["Bad", counts?.bad ? short(counts.bad) : null],
    ["Watermark", step.has_ended ? "Final" : reached],
    ["Lag", is_live && watermark !== null && lag(watermark, now)],
    ["State", state_bytes !== null && bytes(state_bytes)],
    ["In its guest", guest_seconds !== null && duration(guest_seconds * SECOND) + share],
    ["Job waits for it", waiting_share !== null && percent(waiting_share)],
  ];
  for (const { name, value, count } of step.metrics) {
    // JSON has null for a sum that has overflowed.
    const shown = value === null ? "∞" : precise(value);
    all.push([name, count === null ? shown : `${shown} on average, of ${short(count)}`]);
  }
  return all.flatMap(([term, value]) => (value ? [[term, value]] : []));
}
