/** Takes out of the editor's copies of a flow the credentials that the server took out of the stored one. */

import type { Schemas } from "../../api/client";
import { type Flow, withNode, withValue } from "../flow";

type Place = Schemas["FlowProblem"];

/** Gives a function that does to any copy of a flow what the server did to `sent` at these places. */
export function cleanerOf(sent: Flow, kept: Flow, places: Place[]): (flow: Flow) => Flow {
  return (copy) =>
    places.reduce((flow, place) => {
      const value = read(flow, place);
      const clean = cleaned(value, read(sent, place), read(kept, place));
      return clean === value ? flow : write(flow, place, clean);
    }, copy);
}

/** As in "Agent (instructions)". */
export function placeName(flow: Flow, { node, field }: Place): string {
  return node === null ? `the flow's ${field}` : `${nodeName(flow, node)} (${field ?? "title"})`;
}

export const nodeName = (flow: Flow, id: string) => flow.nodes.find((node) => node.id === id)?.title || id;

function read(flow: Flow, { node, field }: Place): unknown {
  if (node === null) return flow[field as keyof Flow];
  const found = flow.nodes.find(({ id }) => id === node);
  return field === null ? found?.title : found?.values?.[field];
}

function write(flow: Flow, { node, field }: Place, value: unknown): Flow {
  if (node === null) return { ...flow, [String(field)]: value };
  if (field === null) return withNode(flow, node, (found) => ({ ...found, title: String(value) }));
  return withValue(flow, node, field, value);
}

/** In a text, only the part that differs is replaced, so that what was typed around it since then stays. */
function cleaned(value: unknown, sent: unknown, kept: unknown): unknown {
  if (JSON.stringify(value) === JSON.stringify(sent)) return kept;
  if (typeof value !== "string" || typeof sent !== "string" || typeof kept !== "string") return value;
  const shorter = Math.min(sent.length, kept.length);
  let [start, end] = [0, 0];
  while (start < shorter && sent[start] === kept[start]) start++;
  while (start + end < shorter && sent.at(-1 - end) === kept.at(-1 - end)) end++;
  const credential = sent.slice(start, sent.length - end);
  return credential ? value.replace(credential, () => kept.slice(start, kept.length - end)) : value;
}
