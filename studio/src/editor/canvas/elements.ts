/** The scene as React Flow's nodes and edges, and its reports of gestures as edits. */

import { replaceEqualDeep } from "@tanstack/react-query";
import type { Edge, Node, NodeChangeset, XYPosition } from "@xyflow/react";
import { useMemo, useRef } from "react";
import { endOf, withNode } from "../flow";
import { change, useEditor } from "../store";
import { withPositions } from "./edits";
import { framesOf, isPlaced, membersOf, rectOf } from "./geometry";
import { currentScene, type Scene, sceneOf } from "./scene";
import { type Drawing, select, useDrawing } from "./state";

/** No node's id has a colon, so a frame's cannot be taken for one. */
const FRAME = "group:";
export const groupOfFrame = (id: string) => (id.startsWith(FRAME) ? id.slice(FRAME.length) : undefined);

/** React Flow puts a handle's id in a CSS selector, and a port's name may have quotes. */
export const handleOfPort = encodeURIComponent;
export const portOfHandle = decodeURIComponent;

function nodesOf(scene: Scene, selection: Set<string>, drawing: Drawing): Node[] {
  const nodes = [...scene.nodes.values()].map((node): Node => {
    const { id, type } = node;
    const { x, y, width, height } = rectOf(node, drawing);
    return {
      id,
      data: {},
      position: { x, y },
      measured: drawing.measured.get(id),
      selected: selection.has(id),
      hidden: !isPlaced(node, drawing),
      ariaLabel: `Node ${id}`,
      ...(type === "note" ? { type: "note", width, height } : { type: "card" }),
    };
  });
  const frames = [...framesOf(scene.flow, drawing)].map(
    ([id, { x, y, ...size }]): Node => ({
      id: FRAME + id,
      type: "frame",
      data: {},
      position: { x, y },
      ...size,
      measured: size,
      zIndex: -1,
      selectable: false,
      focusable: false,
      ariaRole: "group",
      ariaLabel: `Group ${id}`,
      style: { pointerEvents: "none" },
    }),
  );
  return [...nodes, ...frames];
}

function edgesOf(scene: Scene): Edge[] {
  return [...scene.edges].map(([id, edge]) => {
    const [[source, output], [target, input]] = [endOf(edge.from), endOf(edge.to)];
    const handles = { sourceHandle: handleOfPort(output), targetHandle: handleOfPort(input) };
    return { id, type: "link", source, target, ...handles, ariaLabel: `Edge from ${edge.from} to ${edge.to}` };
  });
}

/** The list, with the objects of the last one wherever they are equal, so that React Flow skips those. */
function useShared<T>(list: T[]): T[] {
  const last = useRef(list);
  last.current = replaceEqualDeep(last.current, list);
  return last.current;
}

export function useElements(): { nodes: Node[]; edges: Edge[] } {
  const scene = useEditor(sceneOf);
  const selection = useEditor((editor) => editor.selection);
  const drawing = useDrawing();
  return {
    nodes: useShared(nodesOf(scene, new Set(selection), drawing)),
    edges: useShared(useMemo(() => edgesOf(scene), [scene])),
  };
}

/** Moving a frame moves all that is in it. */
function movedWith(id: string, to: XYPosition): [string, XYPosition][] {
  const { flow } = currentScene();
  const group = groupOfFrame(id);
  const frame = group && framesOf(flow).get(group);
  if (!frame) return [[id, to]];
  return membersOf(flow, group).map((node) => {
    const { x, y } = rectOf(node);
    return [node.id, { x: x + to.x - frame.x, y: y + to.y - frame.y }];
  });
}

function onMoves(changes: NodeChangeset): void {
  const moves = changes.getByType("position");
  if (!moves.length) return;
  const positions = new Map(moves.flatMap(({ id, position }) => (position ? movedWith(id, position) : [])));
  if (moves.some(({ dragging }) => dragging)) {
    useDrawing.setState({ dragged: positions });
    return;
  }
  const { dragged, placed } = useDrawing.getState();
  const unplaced = currentScene().flow.nodes.filter(({ at }) => !at);
  const all = new Map([...unplaced.map((node) => [node.id, rectOf(node)] as const), ...positions]);
  change((flow) => withPositions(flow, all), dragged.size ? "" : "arrow keys");
  // A stand-in for a missing node has no place in the file to keep its position.
  useDrawing.setState({ dragged: new Map(), placed: new Map([...placed, ...positions]) });
}

function onSizes(changes: NodeChangeset): void {
  const sizes = changes.getByType("dimensions").filter(({ id }) => !groupOfFrame(id));
  if (!sizes.length) return;
  const [measured, stretched] = [new Map(useDrawing.getState().measured), new Map(useDrawing.getState().stretched)];
  for (const { id, dimensions, resizing } of sizes) {
    if (!dimensions) continue;
    measured.set(id, dimensions);
    if (resizing) stretched.set(id, dimensions);
    if (resizing === false && stretched.delete(id)) {
      const size: [number, number] = [Math.round(dimensions.width), Math.round(dimensions.height)];
      change((flow) => withNode(flow, id, (node) => ({ ...node, size })));
    }
  }
  useDrawing.setState({ measured, stretched });
}

function onSelections(changes: NodeChangeset): void {
  const picks = changes.getByType("select");
  if (!picks.length) return;
  const selection = new Set(useEditor.getState().selection);
  for (const { id, selected } of picks) selection[selected ? "add" : "delete"](id);
  select([...selection]);
}

export function onNodesChange(changes: NodeChangeset): void {
  onSizes(changes);
  onMoves(changes);
  onSelections(changes);
}
