/** What buttons and keys do to the flow and the selection. */

import type { Rect, XYPosition } from "@xyflow/react";
import { type Component, edgeId, type Flow, type FlowNode } from "../flow";
import { change, isConversing, useEditor } from "../store";
import {
  claimId,
  excerpt,
  merged,
  nodeIds,
  renamedFor,
  withGroup,
  withoutEdges,
  withoutNodes,
  withPositions,
} from "./edits";
import { CARD, centredIn, freePlace, GAP, nextPlace, pairOf, rectOf, roomFor } from "./geometry";
import { currentScene } from "./scene";
import { select, useCanvas } from "./state";
import type { View } from "./view";
import { bestPort, dropWire, opposite, type Wire, withEdge } from "./wiring";

/** Select a node and show its details, unless a conversation has the panel. */
export function openNode(id: string): void {
  const editor = useEditor.getState();
  select([id]);
  if (!editor.preview && !isConversing(editor)) useEditor.setState({ panel: "node" });
}

export const selectAll = () => select([...currentScene().nodes.keys()]);

/** Where the wire was let go, or else beside the node that it comes from. */
function placeFor({ from, droppedAt }: Wire): XYPosition {
  const isAfter = from.side === "outputs";
  if (droppedAt) return { x: droppedAt.x - (isAfter ? 0 : CARD.width), y: droppedAt.y - GAP };
  const node = currentScene().nodes.get(from.node);
  const { x, y } = node ? rectOf(node) : { x: 0, y: 0 };
  return freePlace({ ...CARD, x: x + (isAfter ? 1 : -1) * (CARD.width + 2 * GAP), y });
}

/** Add a node at a point, or somewhere free in an area. If a wire waits for its other end, the node is that. */
export function addNode(component: Component, where: XYPosition | Rect): void {
  const { wire } = useCanvas.getState();
  const port = wire && bestPort(component, wire.from);
  const placeIn = (area: Rect) => (component.type === "note" ? freePlace(centredIn(area, CARD)) : nextPlace(area));
  const at = "width" in where ? (port ? placeFor(wire) : placeIn(where)) : where;
  const id = claimId(component.type.split(".").at(-1) ?? "", nodeIds(currentScene().flow));
  const node: FlowNode = { id, type: component.type, at: pairOf(at) };
  change((flow) => {
    const larger = { ...flow, nodes: [...flow.nodes, node] };
    if (!port) return larger;
    return withEdge(larger, wire.from, { node: id, side: opposite(wire.from.side), name: port.name, kind: port.kind });
  });
  dropWire();
  select([id]);
}

export function removeEdge(id: string): void {
  change((flow) => withoutEdges(flow, (edge) => edgeId(edge) === id));
  useCanvas.setState({ edge: null });
}

export function removeNodes(): void {
  const { selection } = useEditor.getState();
  if (selection.length) change((flow) => withoutNodes(flow, new Set(selection)));
  dropWire();
  select([]);
}

/** Choosing an edge also selects its node for the risk panel, and only the edge is meant. */
export function removeSelected(): void {
  const { edge } = useCanvas.getState();
  if (edge) removeEdge(edge);
  else removeNodes();
}

export function groupSelected(): void {
  const { selection } = useEditor.getState();
  if (selection.length) change((flow) => withGroup(flow, selection));
}

/** The selected nodes as a flow of their own, each with the position at which it is seen. */
export function selectedPart(): Flow {
  const part = excerpt(currentScene().flow, useEditor.getState().selection);
  return withPositions(part, new Map(part.nodes.map((node) => [node.id, rectOf(node)])));
}

/** Add a copy of some nodes where there is room: near the middle of `area`, or else near where they were. */
export function insert(part: Flow, view: View, area?: Rect): void {
  if (!part.nodes.length) return;
  const copy = renamedFor(currentScene().flow, withPositions(part, roomFor(part.nodes, area)));
  change((flow) => merged(flow, copy));
  select(copy.nodes.map(({ id }) => id));
  view.reveal(useEditor.getState().selection);
}

export const duplicateSelected = (view: View) => insert(selectedPart(), view);
