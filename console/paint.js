// Paints a scene between uPlot's axes: windows, records, watermarks and firings.

import { date, exact } from "./format.js";

/** @import { Scene } from "./scene.js" */
/** @import { Pair } from "./shapes.js" */

/**
 * All in CSS pixels. `colour` gives the value of one of the theme's properties.
 * @typedef {{ pen: CanvasRenderingContext2D, width: number, height: number, font: string,
 *   x: (arrival: number) => number, y: (time: number) => number,
 *   colour: (name: string) => string }} Canvas
 */

/** How many colours job.css has for watermarks. */
export const LINE_COLOURS = 8;
/** Thinner bands would only flicker. */
const THINNEST_BAND = 4;
const THINNEST_RULED_BAND = 10;

/** @param {Canvas} canvas @param {Scene} scene */
export function paint(canvas, { picture, times, end }) {
  const { on_time, late, fired, watermarks } = picture;
  bands(canvas, picture.windows);
  dots(canvas, on_time);
  watermarks.forEach(({ points }, index) => {
    staircase(canvas, points, end, `line-${index % LINE_COLOURS}`, watermarks.length === 1);
  });

  crosses(canvas, late);
  diamonds(canvas, fired);
  if (picture.needs !== null) needed(canvas, picture.needs, times);
}

/** @param {Canvas} canvas @param {Pair[]} windows */
function bands({ pen, width, y, colour }, windows) {
  // Of windows that overlap, each shows only the top that the one before leaves uncovered.
  const slide = Math.min(...windows.slice(1).map(([, end], index) => end - windows[index][1]));
  for (const [start, end] of windows) {
    const length = Math.min(end - start, slide || Infinity);
    const [top, bottom] = [y(end), y(end - length)];
    if (bottom - top < THINNEST_BAND) continue;
    // By its place in time, so that a band keeps its shade as others come and go.
    const isShaded = windows.length === 1 || Math.floor(end / length + 0.25) % 2 === 0;
    pen.fillStyle = colour("band");
    if (isShaded) pen.fillRect(0, top, width, bottom - top);
    if (bottom - top < THINNEST_RULED_BAND) continue;
    pen.fillStyle = colour("border");
    pen.fillRect(0, Math.round(top), width, 1);
    pen.fillRect(0, Math.round(bottom), width, 1);
  }
}

/** @param {Canvas} canvas @param {Pair[]} points @param {number} end @param {string} name @param {boolean} isFilled */
function staircase({ pen, height, x, y, colour }, points, end, name, isFilled) {
  if (!points.length) return;
  const line = new Path2D();
  points.forEach(([arrival, time], index) => {
    line.lineTo(x(arrival), y(time));
    line.lineTo(x(points[index + 1]?.[0] ?? end), y(time));
  });
  pen.strokeStyle = pen.fillStyle = colour(name);
  pen.lineWidth = isFilled ? 2 : 1.5;
  pen.stroke(line);
  if (!isFilled) return;
  line.lineTo(x(end), height);
  line.lineTo(x(points[0][0]), height);
  pen.globalAlpha = 0.09;
  pen.fill(line);
  pen.globalAlpha = 1;
}

/**
 * Calls `mark` for each point in view, and puts an arrow at the edge for each of the others.
 * @param {Canvas} canvas @param {Pair[]} points @param {(x: number, y: number) => void} mark
 */
function marks({ pen, height, x, y }, points, mark) {
  for (const [arrival, time] of points) {
    const [across, down] = [x(arrival), y(time)];
    pen.beginPath();
    if (down >= 0 && down <= height) {
      mark(across, down);
      continue;
    }
    const [tip, base] = down < 0 ? [1, 10] : [height - 1, height - 10];
    pen.moveTo(across, tip);
    pen.lineTo(across - 5, base);
    pen.lineTo(across + 5, base);
    pen.fill();
  }
}

/** @param {Canvas} canvas @param {Pair[]} points */
function dots(canvas, points) {
  const { pen, width, colour } = canvas;
  const radius = points.length > width ? 1.6 : points.length > width / 8 ? 2.2 : 3.2;
  pen.fillStyle = colour("record");
  pen.globalAlpha = 0.75;
  marks(canvas, points, (x, y) => {
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  });
  pen.globalAlpha = 1;
}

/** @param {Canvas} canvas @param {Pair[]} points */
function crosses(canvas, points) {
  const { pen, width, colour } = canvas;
  const arm = points.length > width / 8 ? 2.4 : 3.6;
  pen.strokeStyle = pen.fillStyle = colour("late");
  pen.lineWidth = arm / 2;
  marks(canvas, points, (x, y) => {
    for (const slope of [arm, -arm]) {
      pen.moveTo(x - arm, y - slope);
      pen.lineTo(x + arm, y + slope);
    }
    pen.stroke();
  });
}

/** @param {Canvas} canvas @param {Pair[]} points */
function diamonds(canvas, points) {
  const { pen, width, height, y, colour } = canvas;
  const inView = points.filter(([, time]) => y(time) >= 0 && y(time) <= height);
  const isCrowded = new Set(inView.map(([, time]) => time)).size > width / 24;
  const radius = isCrowded ? 3 : 6.5;
  pen.fillStyle = colour("fired");
  pen.strokeStyle = colour("surface");
  pen.lineWidth = 1.5;
  marks(canvas, inView, (x, y) => {
    pen.moveTo(x, y - radius);
    pen.lineTo(x + radius, y);
    pen.lineTo(x, y + radius);
    pen.lineTo(x - radius, y);
    pen.closePath();
    pen.fill();
    if (!isCrowded) pen.stroke();
  });
}

/** @param {Canvas} canvas @param {number} time @param {Pair} times */
function needed({ pen, width, height, y, font, colour }, time, times) {
  const level = Math.round(y(time)) + 0.5;
  pen.strokeStyle = pen.fillStyle = colour("fired");
  pen.lineWidth = 1;
  pen.setLineDash([5, 4]);
  pen.beginPath();
  pen.moveTo(0, level);
  pen.lineTo(width, level);
  pen.stroke();
  pen.setLineDash([]);

  const arrow = level < 0 ? "↑ " : level > height ? "↓ " : "";
  const isOneDay = times.every((each) => date(each) === date(time));
  const text = `${arrow}Next to fire at ${exact(time, isOneDay ? 11 : 0)}`;
  pen.font = font;
  pen.textAlign = "left";
  pen.textBaseline = "middle";
  const length = Math.min(pen.measureText(text).width, width - 20);
  // Records climb from left to right, which leaves two corners free.
  const left = level < height / 2 ? 12 : width - length - 12;
  const middle = Math.max(11, Math.min(level, height - 11));
  pen.beginPath();
  pen.roundRect(left - 6, middle - 10, length + 12, 20, 5);
  pen.fillStyle = colour("surface");
  pen.fill();
  pen.fillStyle = colour("fired");
  pen.fillText(text, left, middle, length);
}
