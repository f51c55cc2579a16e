/** A flow as the editor holds it: its file, with the lists that a file may leave out. */

import type { Schemas } from "../api/client";

export type FlowNode = Schemas["Node"];
export type FlowEdge = Schemas["Edge"];
type FlowGroup = Schemas["Group"];
export type Component = Schemas["Component"];
export type Flow = Schemas["FlowFile"] & { nodes: FlowNode[]; edges: FlowEdge[]; groups: FlowGroup[] };

/** The client's types give a reply's pairs as lists, so this takes any object of a flow's shape. */
export function asFlow(file: { name: string }): Flow {
  return { nodes: [], edges: [], groups: [], ...file } as unknown as Flow;
}

/** Whether two flows are stored alike. The server leaves out what is at its default. */
export const isSameFlow = (one: Flow, other: Flow) => contentOf(one) === contentOf(other);

function contentOf({ name, description = "", limits = {}, nodes, edges, groups }: Flow): string {
  return JSON.stringify([
    [name, description, limits],
    nodes.map(({ id, type, title = "", values = {}, at, size, group }) => [id, type, title, values, at, size, group]),
    edges.map(edgeId),
    groups.map(({ id, title = "", at, group }) => [id, title, at, group]),
  ]);
}

/** The node and the port in "node.port". A port's name may have dots in it. */
export function endOf(end: string): [node: string, port: string] {
  const dot = end.indexOf(".");
  return [end.slice(0, dot), end.slice(dot + 1)];
}

export const edgeId = (edge: FlowEdge) => `${edge.from} → ${edge.to}`;

/** The flow with one node changed. All others stay the same objects, so that they are not drawn again. */
export function withNode(flow: Flow, id: string, change: (node: FlowNode) => FlowNode): Flow {
  return { ...flow, nodes: flow.nodes.map((node) => (node.id === id ? change(node) : node)) };
}

/** The flow with one value of a node set, or with `undefined` taken out. */
export function withValue(flow: Flow, id: string, field: string, value: unknown): Flow {
  return withNode(flow, id, (node) => {
    const { [field]: _, ...others } = node.values ?? {};
    return { ...node, values: value === undefined ? others : { ...node.values, [field]: value } };
  });
}
