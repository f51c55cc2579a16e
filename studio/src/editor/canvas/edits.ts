/** Edits of a flow's structure. Each takes a flow and gives another. */

import type { XYPosition } from "@xyflow/react";
import { endOf, type Flow, type FlowEdge } from "../flow";
import { groupsAround, pairOf } from "./geometry";

const LONGEST_STEM = 42;

/** An id like `wanted` that is not yet in `taken`, and from now on is. */
export function claimId(wanted: string, taken: Set<string>): string {
  const stem =
    wanted
      .replace(/[^\w-]/g, "_")
      .replace(/^[_-]+|_\d+$/g, "")
      .slice(0, LONGEST_STEM) || "node";
  let id = stem;
  for (let count = 2; taken.has(id); count++) id = `${stem}_${count}`;
  taken.add(id);
  return id;
}

const endsOf = (edge: FlowEdge) => [endOf(edge.from)[0], endOf(edge.to)[0]];

/** With those that only edges name, so that a new node never inherits an edge. */
export const nodeIds = (flow: Flow) => new Set([...flow.nodes.map(({ id }) => id), ...flow.edges.flatMap(endsOf)]);
const groupIds = (flow: Flow) => new Set(flow.groups.map(({ id }) => id));

export function withoutEdges(flow: Flow, isGone: (edge: FlowEdge) => boolean): Flow {
  return flow.edges.some(isGone) ? { ...flow, edges: flow.edges.filter((edge) => !isGone(edge)) } : flow;
}

function withoutEmptyGroups(flow: Flow): Flow {
  const used = new Set(flow.nodes.flatMap((node) => groupsAround(flow, node)));
  return { ...flow, groups: flow.groups.filter(({ id }) => used.has(id)) };
}

export function withoutNodes(flow: Flow, ids: ReadonlySet<string>): Flow {
  const rest = withoutEdges(flow, (edge) => endsOf(edge).some((id) => ids.has(id)));
  return withoutEmptyGroups({ ...rest, nodes: flow.nodes.filter(({ id }) => !ids.has(id)) });
}

export function withPositions(flow: Flow, positions: ReadonlyMap<string, XYPosition>): Flow {
  const nodes = flow.nodes.map((node) => {
    const position = positions.get(node.id);
    return position && String(pairOf(position)) !== String(node.at) ? { ...node, at: pairOf(position) } : node;
  });
  return nodes.some((node, index) => node !== flow.nodes[index]) ? { ...flow, nodes } : flow;
}

/** Some nodes as a flow of their own, with the edges among them and the groups that they fill. */
export function excerpt(flow: Flow, ids: readonly string[]): Flow {
  const others = new Set([...nodeIds(flow)].filter((id) => !ids.includes(id)));
  const split = groupIds(withoutNodes(flow, new Set(ids)));
  const { lockgate_flow, name, nodes, edges, groups } = withoutNodes(flow, others);
  return [...split].reduce(withoutGroup, { lockgate_flow, name, nodes, edges, groups });
}

/** `part` under ids that `flow` does not have. */
export function renamedFor(flow: Flow, part: Flow): Flow {
  const fresh = (ids: Set<string>, taken: Set<string>) => new Map([...ids].map((id) => [id, claimId(id, taken)]));
  const [nodes, groups] = [fresh(nodeIds(part), nodeIds(flow)), fresh(groupIds(part), groupIds(flow))];
  const end = ([id, port]: [string, string]) => `${nodes.get(id)}.${port}`;
  const renamed = <T extends { id: string; group?: string | null }>(each: T, ids: Map<string, string>) => ({
    ...each,
    id: ids.get(each.id) ?? each.id,
    group: groups.get(each.group ?? ""),
  });
  return {
    ...part,
    nodes: part.nodes.map((node) => renamed(node, nodes)),
    edges: part.edges.map(({ from, to }) => ({ from: end(endOf(from)), to: end(endOf(to)) })),
    groups: part.groups.map((group) => renamed(group, groups)),
  };
}

export function merged(flow: Flow, { nodes, edges, groups }: Flow): Flow {
  return {
    ...flow,
    nodes: [...flow.nodes, ...nodes],
    edges: [...flow.edges, ...edges],
    groups: [...flow.groups, ...groups],
  };
}

/** A new group around these nodes. Groups that they fill go inside it, and it goes inside one that they share. */
export function withGroup(flow: Flow, ids: readonly string[]): Flow {
  const id = claimId("group", groupIds(flow));
  const part = excerpt(flow, ids);
  const outermost = <T extends { id: string; group?: string | null }>(all: T[], chosen: T[]) =>
    all.filter((each) => chosen.some((one) => one.id === each.id && !one.group));
  const members = new Set([...outermost(flow.nodes, part.nodes), ...outermost(flow.groups, part.groups)]);
  const [outer, ...others] = new Set([...members].map((member) => member.group));
  const moved = <T extends { id: string }>(each: T) => (members.has(each) ? { ...each, group: id } : each);
  const groups = [...flow.groups.map(moved), { id, title: "Group", group: others.length ? undefined : outer }];
  return withoutEmptyGroups({ ...flow, nodes: flow.nodes.map(moved), groups });
}

/** What was in the group stays, in the group around that. */
export function withoutGroup(flow: Flow, id: string): Flow {
  const outer = flow.groups.find((group) => group.id === id)?.group;
  const freed = <T extends { group?: string | null }>(each: T) =>
    each.group === id ? { ...each, group: outer } : each;
  return { ...flow, nodes: flow.nodes.map(freed), groups: flow.groups.filter((group) => group.id !== id).map(freed) };
}
