/** Where a thread's nodes and edges are drawn. Places are drawn closer together, so that text need not shrink. */

import type { Schemas } from "../api/client";

type Point = { x: number; y: number };
type Placed = { id: string; at: readonly number[] };

export const BOX = { width: 124, height: 44 };
const MARGIN = 40;

/** A flow keeps the shape that it has in the editor. A graph's layers, which come side by side, go downwards. */
export function placesOf(nodes: readonly Placed[], kind: Schemas["ThreadGraph"]["kind"]) {
  const points = nodes.map(({ id, at: [x = 0, y = 0] }) =>
    kind === "flow" ? { id, x: x * 0.43, y: y * 0.43 } : { id, x: y * 1.6, y: x * 0.32 },
  );
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [left, top] = [Math.min(...xs) - MARGIN / 2, Math.min(...ys) - MARGIN / 2];
  return {
    places: new Map(points.map(({ id, x, y }) => [id, { x: x - left, y: y - top }])),
    width: Math.max(...xs) - left + BOX.width + MARGIN / 2,
    height: Math.max(...ys) - top + BOX.height + MARGIN / 2,
  };
}

/** An edge of a flow: out of the right side of one box, into the left of another. */
export function across(from: Point, to: Point): string {
  const [x, y, endY] = [from.x + BOX.width, from.y + BOX.height / 2, to.y + BOX.height / 2];
  const bend = Math.max((to.x - x) / 2, 16);
  return `M${x} ${y}C${x + bend} ${y} ${to.x - bend} ${endY} ${to.x} ${endY}`;
}

/** An edge of a graph. One that leads back, or to its own node, goes round the left side. */
export function down(from: Point, to: Point): string {
  if (to.y > from.y) {
    const [x, y, endX] = [from.x + BOX.width / 2, from.y + BOX.height, to.x + BOX.width / 2];
    const middle = (y + to.y) / 2;
    return `M${x} ${y}C${x} ${middle} ${endX} ${middle} ${endX} ${to.y}`;
  }
  const [x, y, endX, endY] = [from.x, from.y + BOX.height - 12, to.x, to.y + 12];
  const side = Math.min(x, endX) - MARGIN;
  return `M${x} ${y}C${side} ${y} ${side} ${endY} ${endX} ${endY}`;
}
