/** Where nodes and the frames of groups are, and where there is room for more. */

import type { Dimensions, Rect, XYPosition } from "@xyflow/react";
import type { Flow, FlowNode } from "../flow";
import { currentScene } from "./scene";
import { type Drawing, useDrawing } from "./state";

export const CARD: Dimensions = { width: 280, height: 200 };
export const GAP = 40;
const FRAME = { padding: 20, head: 40 };

export const pairOf = ({ x, y }: XYPosition): [number, number] => [Math.round(x), Math.round(y)];

export const isPlaced = ({ id, at }: FlowNode, { placed }: Drawing = useDrawing.getState()) => !!at || placed.has(id);

export function rectOf(node: FlowNode, drawing: Drawing = useDrawing.getState()): Rect {
  const { id, at, size } = node;
  const position = drawing.dragged.get(id) ?? (at ? { x: at[0], y: at[1] } : drawing.placed.get(id));
  const given = size ? { width: size[0], height: size[1] } : CARD;
  const drawn = node.type === "note" ? drawing.stretched.get(id) : drawing.measured.get(id);
  return { x: 0, y: 0, ...position, ...(drawn ?? given) };
}

export function boundsOf(rects: Rect[]): Rect {
  const x = Math.min(...rects.map((rect) => rect.x));
  const y = Math.min(...rects.map((rect) => rect.y));
  const width = Math.max(...rects.map((rect) => rect.x + rect.width)) - x;
  return { x, y, width, height: Math.max(...rects.map((rect) => rect.y + rect.height)) - y };
}

/** A node's group, that one's group, and so on. */
export function groupsAround(flow: Flow, part: { group?: string | null }): string[] {
  const around: string[] = [];
  for (let id = part.group; id; id = flow.groups.find((group) => group.id === id)?.group) around.push(id);
  return around;
}

export const membersOf = (flow: Flow, group: string) =>
  flow.nodes.filter((node) => groupsAround(flow, node).includes(group));

/** Each group's frame, which fits around its nodes and its inner frames. An empty group has none. */
export function framesOf(flow: Flow, drawing: Drawing = useDrawing.getState()): Map<string, Rect> {
  const frames = new Map<string, Rect>();
  for (const node of flow.nodes) {
    let rect = rectOf(node, drawing);
    for (const id of groupsAround(flow, node)) {
      const { padding, head } = FRAME;
      const { x, y, width, height } = rect;
      rect = { x: x - padding, y: y - head, width: width + 2 * padding, height: height + head + padding };
      frames.set(id, boundsOf([frames.get(id) ?? rect, rect]));
    }
  }
  return frames;
}

export function centredIn(area: Rect, { width, height }: Dimensions): Rect {
  return { x: area.x + (area.width - width) / 2, y: area.y + (area.height - height) / 2, width, height };
}

const meets = (a: Rect, b: Rect) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** Where a new step goes: to the right of the last one in `area`, so that an edge from that one leads forward. */
export function nextPlace(area: Rect): XYPosition {
  const steps = currentScene().flow.nodes.filter(({ type }) => type !== "note");
  const last = steps.map((node) => rectOf(node)).findLast((rect) => meets(rect, area));
  const first = { ...centredIn(area, CARD), x: area.x + GAP };
  return freePlace(last ? { ...CARD, x: last.x + last.width + 2 * GAP, y: last.y } : first);
}

/** The height at which an edge can run back from `right` to `left`: the first from `y` down that no node is in. */
export function laneBetween(left: number, right: number, y: number, drawing: Drawing): number {
  const clearance = GAP / 2;
  return [...currentScene().nodes.values()]
    .map((node) => rectOf(node, drawing))
    .filter(({ x, width }) => x < right + clearance && x + width > left - clearance)
    .sort((a, b) => a.y - b.y)
    .reduce((lane, rect) => (lane > rect.y - clearance ? Math.max(lane, rect.y + rect.height + clearance) : lane), y);
}

/** The nearest place to `wanted` that no node is in: beside one of them, if not there. */
export function freePlace(wanted: Rect): XYPosition {
  const taken = [...currentScene().nodes.values()].filter((node) => isPlaced(node)).map((node) => rectOf(node));
  const isFree = ({ x, y }: XYPosition) =>
    taken.every(
      (rect) =>
        x >= rect.x + rect.width + GAP ||
        y >= rect.y + rect.height + GAP ||
        x <= rect.x - wanted.width - GAP ||
        y <= rect.y - wanted.height - GAP,
    );
  const beside = taken.flatMap(({ x, y, width, height }) => [
    { x: x + width + 2 * GAP, y },
    { x, y: y + height + GAP },
    { x: x - wanted.width - 2 * GAP, y },
  ]);
  // A card is wider than it is high, so a step to the side counts for less.
  const distance = ({ x, y }: XYPosition) => Math.hypot((x - wanted.x) / 2, y - wanted.y);
  return [wanted, ...beside].sort((a, b) => distance(a) - distance(b)).find(isFree) ?? wanted;
}

/** Positions that keep some nodes together where there is room: near the middle of `area`, or near where they are. */
export function roomFor(nodes: FlowNode[], area?: Rect): Map<string, XYPosition> {
  const bounds = boundsOf(nodes.map((node) => rectOf(node)));
  const place = freePlace(area ? centredIn(area, bounds) : bounds);
  const shifted = ({ x, y }: XYPosition) => ({ x: x + place.x - bounds.x, y: y + place.y - bounds.y });
  return new Map(nodes.map((node) => [node.id, shifted(rectOf(node))]));
}
