/** A thread's runs and steps, as the server tells them. */

import type { Schemas } from "../api/client";
import { parseExactly } from "../api/json";
import { figures } from "../ui";

export type Run = Schemas["RunSteps"];
export type Step = Schemas["Step"];
export type Preview = Schemas["Preview"];

/** What every part of a thread's page needs to know of it. */
export type Thread = {
  id: string;
  isFlow: boolean;
  isBusy: boolean;
  canFork: boolean;
  nameOf: (node: string) => string;
  onForked: () => void;
};

const PLUMBING = new Map([
  ["__start__", "Input"],
  ["__end__", "End"],
  ["__apart__", "Calls approved later"],
]);

export function titleOf(node: string, nodes: readonly { id: string; title: string }[]): string {
  return PLUMBING.get(node) ?? nodes.find(({ id }) => id === node)?.title ?? node;
}

/** JSON that was cut short no longer parses, so it stays text. */
export function contentOf({ text, is_json, is_cut }: Preview): unknown {
  return is_json && !is_cut ? parseExactly(text) : text;
}

export const spending = (spent: Schemas["RunUsage" | "Step" | "StepCall"]) =>
  figures({ ...spent, tokens: spent.input_tokens + spent.output_tokens });
