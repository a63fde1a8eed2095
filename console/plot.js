// The picture's uPlot: its axes, its size, dragging to zoom, and the note under the pointer.

import { h, render } from "./dom.js";
import { exact, plural } from "./format.js";
import { paint } from "./paint.js";
import { countTicks, timeTicks } from "./ticks.js";
import uPlot from "./vendor/uplot.js";

/** @import { Scene } from "./scene.js" */
/** @import { Pair } from "./shapes.js" */

/** How near the pointer must be to a mark, in pixels. */
const REACH = 14;
/** A canvas loses its way with coordinates far outside it. */
const BEYOND = 1e4;

export class Plot {
  element = document.createElement("div");
  #note = document.createElement("div");
  #resizing = new ResizeObserver(() => this.#redraw());
  /** @type {uPlot | null} */
  #chart = null;
  /** @type {Map<string, string>} */
  #colours = new Map();

  /** @param {Scene} scene @param {(span: Pair) => void} zoom */
  constructor(scene, zoom) {
    this.scene = scene;
    this.zoom = zoom;
    this.element.className = "plot";
    this.#note.className = "note";
    this.#resizing.observe(this.element);
  }

  /** @param {Scene} scene */
  show(scene) {
    this.scene = scene;
    this.#redraw();
  }

  close() {
    this.#resizing.disconnect();
    this.#chart?.destroy();
  }

  #redraw() {
    const size = { width: this.element.clientWidth, height: this.element.clientHeight };
    if (!size.width) return;
    this.#colours.clear();
    const corners = /** @type {uPlot.AlignedData} */ ([this.scene.x, this.scene.y]);
    if (!this.#chart) {
      this.#chart = new uPlot({ ...size, ...this.#options() }, corners, this.element);
      this.#chart.over.append(this.#note);
      return;
    }
    if (size.width !== this.#chart.width || size.height !== this.#chart.height)
      this.#chart.setSize(size);
    this.#chart.setData(corners);
  }

  /** A canvas cannot read `light-dark()`, so an element resolves it. */
  #colour = (/** @type {string} */ name) => {
    if (!this.#colours.has(name)) {
      this.element.style.color = `var(--${name})`;
      this.#colours.set(name, getComputedStyle(this.element).color);
    }
    return this.#colours.get(name) ?? "";
  };

  /** @returns {Omit<uPlot.Options, "width" | "height">} */
  #options() {
    const font = `12px ${getComputedStyle(this.element).fontFamily}`;
    const xTicks = () => {
      const ticks = this.scene.picture.arrival === "order" ? countTicks : timeTicks;
      return ticks(...this.scene.x, Math.max(this.element.clientWidth / 110, 3));
    };
    const yTicks = () => timeTicks(...this.scene.y, this.element.clientHeight / 40);
    /** @param {() => import("./ticks.js").Ticks} ticks @returns {uPlot.Axis} */
    const axis = (ticks) => ({
      font,
      stroke: () => this.#colour("quiet"),
      splits: () => ticks().values,
      values: (_, values) => values.map(ticks().label),
      grid: { show: false },
      ticks: { stroke: () => this.#colour("edge"), width: 1, size: 4 },
      border: { show: true, stroke: () => this.#colour("edge"), width: 1 },
    });
    /** @type {uPlot.Axis.Size} */
    const size = (_, labels) => 14 + 7 * Math.max(5, ...(labels ?? []).map(({ length }) => length));
    return {
      padding: [4, 16, 0, 0],
      legend: { show: false },
      cursor: { x: false, y: false, points: { show: false }, drag: { setScale: false, dist: 8 } },
      scales: { x: { time: false, range: () => this.scene.x }, y: { range: () => this.scene.y } },
      axes: [
        { ...axis(xTicks), size: 28 },
        { ...axis(yTicks), size },
      ],
      series: [{}, { paths: () => null, points: { show: false } }],
      hooks: {
        draw: [(chart) => this.#paint(chart, font)],
        setCursor: [(chart) => this.#annotate(chart)],
        setSelect: [(chart) => this.#select(chart)],
      },
    };
  }

  /** @param {uPlot} chart @param {string} font */
  #paint(chart, font) {
    const { ctx: pen, bbox } = chart;
    const [width, height] = [bbox.width / uPlot.pxRatio, bbox.height / uPlot.pxRatio];
    const x = (/** @type {number} */ arrival) => chart.valToPos(arrival, "x");
    const y = (/** @type {number} */ time) =>
      Math.max(-BEYOND, Math.min(chart.valToPos(time, "y"), BEYOND));
    pen.save();
    pen.translate(bbox.left, bbox.top);
    pen.scale(uPlot.pxRatio, uPlot.pxRatio);
    pen.beginPath();
    pen.rect(1, 0, width - 1, height);
    pen.clip();
    pen.lineJoin = "round";
    paint({ pen, width, height, font, x, y, colour: this.#colour }, this.scene);
    pen.restore();
  }

  /** @param {uPlot} chart */
  #select(chart) {
    const { left, width } = chart.select;
    chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width > 0) this.zoom([chart.posToVal(left, "x"), chart.posToVal(left + width, "x")]);
  }

  /** @param {uPlot} chart */
  #annotate(chart) {
    const { left = -1, top = -1 } = chart.cursor;
    const { on_time, late, fired, arrival } = this.scene.picture;
    const { clientWidth: width, clientHeight: height } = chart.over;
    const kinds = { Record: on_time, "Late record": late, Fired: fired };
    let nearest = null;
    for (const [kind, points] of left < 0 ? [] : Object.entries(kinds)) {
      for (const point of points) {
        const x = chart.valToPos(point[0], "x");
        const y = Math.max(0, Math.min(chart.valToPos(point[1], "y"), height));
        const distance = Math.hypot(x - left, y - top);
        if (distance <= (nearest?.distance ?? REACH)) nearest = { kind, point, x, y, distance };
      }
    }
    if (!nearest) return render(this.#note);
    const { kind, point, x, y } = nearest;
    const came =
      arrival === "order" ? `After ${plural(point[0], "record")}` : `Arrival ${exact(point[0])}`;
    const vars = { x: `${x}px`, y: `${y}px`, shift: `${(-100 * x) / width}%` };
    const lines = [
      h("strong", null, kind),
      h("span", null, `Event time ${exact(point[1])}`),
      h("span", null, came),
    ];
    render(this.#note, h("div", { vars }, lines));
  }
}
