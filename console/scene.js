// Chooses the part of a picture to show, so that one wild timestamp does not flatten all the rest.

import { SECOND } from "./format.js";

/** @import { Pair, Picture } from "./shapes.js" */

/**
 * `picture` is cut to `x`, and each of its watermarks runs on to `end`. `y` is `times` with a margin,
 * and `strays` are the timestamps outside it.
 * @typedef {{ picture: Picture, x: Pair, y: Pair, times: Pair, end: number, strays: number[] }} Scene
 */

/** Records are set apart by a gap of this many times the range of the rest. */
const FAR = 50;
/** The picture grows by up to this many times the records' range, to take in a line. */
const NEAR = 3;

/** @param {number[]} values @returns {Pair} */
const range = (values) => [
  values.reduce((a, b) => Math.min(a, b)),
  values.reduce((a, b) => Math.max(a, b)),
];

/** @param {Pair} pair @param {number} least The width if it is narrower. @param {number} margin @returns {Pair} */
function padded([low, high], least, margin) {
  // Far from zero, a float has no room for a small margin.
  const pad = Math.max((high - low) * margin, (least - (high - low)) / 2, Math.abs(high) * 1e-13);
  return [low - pad, high + pad];
}

/** A window fires once for each key. @param {Pair[]} points */
const distinct = (points) => [...new Map(points.map((point) => [String(point), point])).values()];

/** All arrivals, or null if there is nothing to draw. @param {Picture} picture @param {number | null} now */
export function arrivals({ on_time, late, fired, watermarks }, now) {
  const xs = [on_time, late, fired, ...watermarks.map(({ points }) => points)]
    .flat()
    .map(([x]) => x);
  if (!xs.length) return null;
  const [first, last] = range(xs);
  // A silence shows, but never squeezes the records into a corner.
  const end =
    now === null ? last : Math.max(last, Math.min(now, last + Math.max(last - first, SECOND)));
  return /** @type {Pair} */ ([first, end]);
}

/** The range of most of `sorted`, without the few that are far from them. @param {number[]} sorted @param {number} unit @returns {Pair} */
function bulk(sorted, unit) {
  const few = Math.floor(sorted.length / 3);
  let [low, high] = [few, sorted.length - 1 - few];
  const reach = () => FAR * Math.max(sorted[high] - sorted[low], unit);
  for (;;) {
    if (low > 0 && sorted[low] - sorted[low - 1] <= reach()) low -= 1;
    else if (high + 1 < sorted.length && sorted[high + 1] - sorted[high] <= reach()) high += 1;
    else return [sorted[low], sorted[high]];
  }
}

/** @param {Picture} whole @param {Pair} span @param {boolean} keepsStrays @returns {Scene} */
export function sceneOf(whole, [start, end], keepsStrays) {
  const cut = (/** @type {Pair[]} */ points) => points.filter(([x]) => x >= start && x <= end);
  const watermarks = whole.watermarks.map(({ partition, points }) => {
    const before = points.findLast(([x]) => x < start);
    /** @type {Pair[]} */
    const carried = before ? [[start, before[1]]] : [];
    return { partition, points: [...carried, ...cut(points)] };
  });
  const picture = {
    ...whole,
    on_time: cut(whole.on_time),
    late: cut(whole.late),
    fired: distinct(cut(whole.fired)),
    watermarks,
  };

  const heights = (/** @type {Pair[]} */ points) =>
    points.map(([, time]) => time).toSorted((a, b) => a - b);
  const records = heights([...picture.on_time, ...picture.late]);
  const lines = heights([...watermarks.flatMap(({ points }) => points), ...picture.fired]);
  const unit = Math.max(SECOND, ...whole.windows.slice(0, 1).map(([from, to]) => to - from));
  const anchors = [records, lines, heights(whole.on_time), [0]].find(({ length }) => length) ?? [];
  const [low, high] = keepsStrays ? range(anchors) : bulk(anchors, unit);

  /** @param {number} time @param {number} reach */
  const isWithin = (time, reach) => time >= low - reach && time <= high + reach;
  const near = NEAR * Math.max(high - low, records.length < 20 ? unit : 0);
  const shown = [
    low,
    high,
    ...lines.filter((time) => keepsStrays || isWithin(time, FAR * Math.max(high - low, unit))),
  ];
  if (whole.needs !== null && isWithin(whole.needs, near)) shown.push(whole.needs);
  const y = padded(range(shown), 10, 0.08);
  const x = padded([start, end], whole.arrival === "order" ? 4 : 100, 0.015);
  return {
    picture,
    x,
    y,
    times: range(shown),
    end,
    strays: records.filter((time) => time < y[0] || time > y[1]),
  };
}
