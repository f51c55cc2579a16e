/** What is drawn: the flow or its preview, indexed, with stand-ins for nodes that only edges name. */

import { edgeId, endOf, type Flow, type FlowEdge, type FlowNode } from "../flow";
import { type Editor, type Preview, useEditor } from "../store";
import { oncePer } from "./state";

export type Side = "inputs" | "outputs";
type Difference = "added" | "changed" | "removed";

export type Scene = {
  flow: Flow;
  nodes: Map<string, FlowNode>;
  edges: Map<string, FlowEdge>;
  /** The names of each node's connected ports. */
  connected: Map<string, Record<Side, string[]>>;
  /** By the id of a node or an edge. */
  differences: Map<string, Difference>;
};

/** The type of a stand-in. */
export const MISSING = "";

function indexed(flow: Flow, differences = new Map<string, Difference>()): Scene {
  const nodes = new Map(flow.nodes.map((node) => [node.id, node]));
  const connected: Scene["connected"] = new Map();
  const connect = (side: Side, [id, port]: [string, string]) => {
    const ports = connected.get(id) ?? { inputs: [], outputs: [] };
    if (!ports[side].includes(port)) ports[side].push(port);
    connected.set(id, ports);
    if (!nodes.has(id)) nodes.set(id, { id, type: MISSING });
  };
  for (const edge of flow.edges) {
    connect("outputs", endOf(edge.from));
    connect("inputs", endOf(edge.to));
  }
  return { flow, nodes, edges: new Map(flow.edges.map((edge) => [edgeId(edge), edge])), connected, differences };
}

const ofFlow = oncePer((flow: Flow) => indexed(flow));

const ofPreview = oncePer(({ flow, diff }: Preview) => {
  const marks = (ids: string[], how: Difference) => ids.map((id) => [id, how] as const);
  const idOf = ({ id }: { id: string }) => id;
  // A node that another has replaced would be hidden under it, so it is placed anew.
  const taken = new Set(flow.nodes.map(({ at }) => String(at)));
  const removed = (diff.removed as FlowNode[]).map((node) =>
    taken.has(String(node.at)) ? { ...node, at: null } : node,
  );
  return indexed(
    { ...flow, nodes: [...removed, ...flow.nodes], edges: [...diff.disconnected, ...flow.edges] },
    new Map([
      ...marks([...removed.map(idOf), ...diff.disconnected.map(edgeId)], "removed"),
      ...marks([...diff.added.map(idOf), ...diff.connected.map(edgeId)], "added"),
      ...marks(diff.changed.map(idOf), "changed"),
    ]),
  );
});

export const sceneOf = ({ flow, preview }: Editor) => (preview ? ofPreview(preview) : ofFlow(flow));
export const currentScene = () => sceneOf(useEditor.getState());

/** The check is of the flow, and says nothing of a preview. */
export const checkOf = ({ check, preview }: Editor) => (preview ? null : check);

export const isDimmed = ({ highlight }: Editor, id: string) => highlight.length > 0 && !highlight.includes(id);
