// Places a job's steps in columns from left to right, and routes its edges between them.

/** @import { Pair, Step } from "./shapes.js" */

/**
 * A step, or the lane in which an edge passes a column.
 * @typedef {{ column: number, height: number, y: number, before: Slot[] }} Slot
 * @typedef {{ output: string | null, points: Pair[] }} Route Each point is `[column, y]`.
 */

const SPACE = 16;
const LANE = 4;
const PORT_SPACE = 24;

/**
 * @param {Step[]} steps Each after those that it reads.
 * @param {(step: Step) => number} heightOf
 */
export function layOut(steps, heightOf) {
  /** @type {Slot[][]} */
  const columns = [];
  /** @type {Map<string, Slot>} */
  const slots = new Map();
  /** @type {{ output: string | null, chain: Slot[] }[]} */
  const edges = [];
  /** @param {number} column @param {number} height @param {Slot[]} before */
  const add = (column, height, before) => {
    const slot = { column, height, before, y: 0 };
    (columns[column] ??= []).push(slot);
    return slot;
  };

  for (const step of steps) {
    const inputs = step.inputs.flatMap(({ from, output }) => {
      const slot = slots.get(from);
      return slot ? [{ output, chain: [slot] }] : [];
    });
    // Steps whose edges are not known still read from left to right.
    const first = step.role === "source" || inputs.length ? 0 : columns.length;
    const column = Math.max(first, ...inputs.map(({ chain }) => chain[0].column + 1));
    const slot = add(column, heightOf(step), []);
    for (const { chain } of inputs) {
      for (let lane = chain[0].column + 1; lane < column; lane++)
        chain.push(add(lane, LANE, chain.slice(-1)));
      slot.before.push(...chain.slice(-1));
      chain.push(slot);
    }
    slots.set(step.name, slot);
    edges.push(...inputs);
  }

  columns.forEach(stack);
  const all = columns.flat();
  const top = all.reduce((least, slot) => Math.min(least, slot.y - slot.height / 2), Infinity);
  for (const slot of all) slot.y -= top;
  const height = all.reduce((most, slot) => Math.max(most, slot.y + slot.height / 2), 0);
  return { slots, routes: route(edges), columns: columns.length, height };
}

/** @param {number[]} values */
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / (values.length || 1);

/** Puts each slot as nearly level with its inputs as the others allow. @param {Slot[]} column */
function stack(column) {
  const wish = (/** @type {Slot} */ slot) => mean(slot.before.map(({ y }) => y));
  column.sort((a, b) => wish(a) - wish(b));
  let free = -Infinity;
  for (const slot of column) {
    slot.y = Math.max(wish(slot), free + slot.height / 2);
    free = slot.y + slot.height / 2 + SPACE;
  }
  const boxes = column.filter((slot) => slot.height > LANE);
  const drift = mean(boxes.map((slot) => slot.y - wish(slot)));
  for (const slot of column) slot.y -= drift;
}

/** A side output leaves below the main one. @param {{ output: string | null, chain: Slot[] }[]} edges @returns {Route[]} */
function route(edges) {
  /** @type {Map<Slot, string[]>} */
  const sides = new Map();
  for (const { output, chain } of edges) {
    if (output) sides.set(chain[0], [...new Set(sides.get(chain[0])).add(output)]);
  }
  return edges.map(({ output, chain }) => {
    const ports = sides.get(chain[0]) ?? [];
    const space = Math.min(PORT_SPACE, chain[0].height / 2 / (ports.length + 0.5));
    const drop = output ? (ports.indexOf(output) + 1) * space : 0;
    return { output, points: chain.map(({ column, y }, index) => [column, index ? y : y + drop]) };
  });
}
