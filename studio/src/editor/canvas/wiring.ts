/** Which ports may be connected, and the making of a connection. The server's check has the last word. */

import type { XYPosition } from "@xyflow/react";
import type { Schemas } from "../../api/client";
import { toast } from "../../ui";
import { type Component, edgeId, endOf, type Flow, type FlowEdge } from "../flow";
import { change, useEditor } from "../store";
import { withoutEdges } from "./edits";
import { currentScene, MISSING, type Side, sceneOf } from "./scene";
import { type CanvasState, useCanvas } from "./state";

export type Kind = Schemas["Output"]["kind"];
export type Port = { node: string; side: Side; name: string; kind: Kind };

export type Wire = {
  from: Port;
  /** The nodes at which it would close a cycle. */
  cyclic: ReadonlySet<string>;
  isDragged: boolean;
  /** Where it was let go, if that was on nothing. */
  droppedAt?: XYPosition;
};

/** The output by which a node is offered to an agent. */
export const TOOL = "tool";

const OFFERED: Kind[] = ["model", "embeddings", "tools"];
const TAKES_ONE: Kind[] = ["model", "embeddings"];
const ALSO_FITS: Partial<Record<Kind, Kind[]>> = {
  text: ["message"],
  message: ["text"],
  data: ["text", "message", "table"],
  table: ["text", "message"],
  files: ["text", "message", "table"],
};

export const opposite = (side: Side): Side => (side === "inputs" ? "outputs" : "inputs");
const endAt = ({ node, name }: Port) => `${node}.${name}`;
const inOrder = (a: Port, b: Port): [output: Port, input: Port] => (a.side === "outputs" ? [a, b] : [b, a]);
export const isSamePort = (a: Port, b: Port) => a.side === b.side && endAt(a) === endAt(b);

export function fits(given: Kind, wanted: Kind): boolean {
  if (OFFERED.includes(given) || OFFERED.includes(wanted)) return given === wanted;
  return given === wanted || given === "any" || wanted === "any" || !!ALSO_FITS[given]?.includes(wanted);
}

/** The port of a component that best suits the other end of a connection, if any does. */
export function bestPort(component: Component, from: Port): Schemas["Output"] | undefined {
  const fitting = component[opposite(from.side)].filter(({ kind }) =>
    from.side === "outputs" ? fits(from.kind, kind) : fits(kind, from.kind),
  );
  return fitting.find(({ name }) => name === "input") ?? fitting.find(({ kind }) => kind === from.kind) ?? fitting[0];
}

/** One that the node's component lacks, as any of an unknown type, takes anything. */
export function portAt(node: string, side: Side, name: string): Port {
  const ports = useCanvas.getState().components.get(node)?.[side];
  return { node, side, name, kind: ports?.find((port) => port.name === name)?.kind ?? "any" };
}

/** What is wrong with an edge that a flow already has, in a few words. */
export function faultOf(edge: FlowEdge, { components }: CanvasState): string | undefined {
  const isMissing = (end: string) => currentScene().nodes.get(endOf(end)[0])?.type === MISSING;
  if (isMissing(edge.from) || isMissing(edge.to)) return "No such node";
  const [output, input] = (["outputs", "inputs"] as const).map((side) => {
    const [node, name] = endOf(side === "outputs" ? edge.from : edge.to);
    const ports = components.get(node)?.[side];
    return ports && (ports.find((port) => port.name === name) ?? null);
  });
  if (output === null || input === null) return `No such ${output === null ? "output" : "input"}`;
  return output && input && !fits(output.kind, input.kind) ? "Does not fit" : undefined;
}

function closesLoop(end: string): boolean {
  const [node, port] = endOf(end);
  return port === "result" && currentScene().nodes.get(node)?.type === "loop";
}

/** A port's node, with all that feed an output or that an input feeds. */
function reachedFrom(port: Port): Set<string> {
  const [near, far] = port.side === "outputs" ? (["to", "from"] as const) : (["from", "to"] as const);
  const next = new Map<string, string[]>();
  for (const edge of currentScene().flow.edges.filter(({ to }) => !closesLoop(to))) {
    const [node] = endOf(edge[near]);
    next.set(node, [...(next.get(node) ?? []), endOf(edge[far])[0]]);
  }
  const reached = new Set([port.node]);
  for (const node of reached) for (const other of next.get(node) ?? []) reached.add(other);
  return reached;
}

/** Why a wire cannot end at a port, if it cannot. */
export function refusal({ from, cyclic }: Wire, to: Port): string | undefined {
  if (from.side === to.side) return `Those are both ${to.side}. Connect an output to an input.`;
  const [output, input] = inOrder(from, to);
  if (!fits(output.kind, input.kind)) {
    const converts = ![output.kind, input.kind].some((kind) => OFFERED.includes(kind)) && input.kind !== "files";
    const fix = converts ? "Put a Convert node between them." : "Choose one of the ports that light up.";
    return `${endAt(output)} gives ${output.kind}, but ${endAt(input)} takes ${input.kind}. ${fix}`;
  }
  if (currentScene().edges.has(edgeId({ from: endAt(output), to: endAt(input) })))
    return "Those are connected already.";
  const used = currentScene().connected.get(output.node)?.outputs ?? [];
  if (used.length && used.includes(TOOL) !== (output.name === TOOL))
    return `${output.node} cannot be both an agent's tool and a step of the flow. Duplicate it for one of the two.`;
  if (cyclic.has(to.node) && !closesLoop(endAt(input))) return "That would make a cycle. To repeat steps, use a Loop.";
}

/** At an input that takes one edge, the new one takes the place of the old. */
export function withEdge(flow: Flow, a: Port, b: Port): Flow {
  const [output, input] = inOrder(a, b);
  const edge = { from: endAt(output), to: endAt(input) };
  const rest = withoutEdges(flow, ({ to }) => to === edge.to && TAKES_ONE.includes(input.kind));
  return { ...rest, edges: [...rest.edges, edge] };
}

export function startWire(from: Port, isDragged: boolean): void {
  useCanvas.setState({ wire: { from, cyclic: reachedFrom(from), isDragged } });
}

export const dropWire = () => useCanvas.setState({ wire: null });

/** Connect the wire to a port, or say why not. */
export function endWire(to: Port): void {
  const { wire } = useCanvas.getState();
  dropWire();
  if (!wire || isSamePort(wire.from, to)) return;
  const why = refusal(wire, to);
  if (why) toast(why);
  else change((flow) => withEdge(flow, wire.from, to));
}

/** A node is a tool if its tool output is connected, or if it was switched to be one and has no edges out yet. */
export function useIsTool(id: string): boolean {
  const isSwitched = useCanvas(({ tools }) => tools.has(id));
  return useEditor((editor) => {
    const outputs = sceneOf(editor).connected.get(id)?.outputs ?? [];
    return outputs.length ? outputs.includes(TOOL) : isSwitched;
  });
}

/** A node cannot be both a tool and a step, so it loses the edges of what it no longer is. */
export function setIsTool(id: string, isTool: boolean): void {
  const isGone = ({ from }: FlowEdge) => endOf(from)[0] === id && (endOf(from)[1] === TOOL) !== isTool;
  if (currentScene().flow.edges.some(isGone)) toast(`The edges out of ${id} were removed. Undo brings them back.`);
  change((flow) => withoutEdges(flow, isGone));
  const others = [...useCanvas.getState().tools].filter((each) => each !== id);
  useCanvas.setState({ tools: new Set(isTool ? [...others, id] : others), wire: null });
}
