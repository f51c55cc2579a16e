/** What happened in a turn, worked out from its events or, once those have expired, from its messages. */

import type { Activity } from "../editor/store";
import { type AgentEvent, type Message, type RunEvent, type TaskEvent, type ToolCall, textOf } from "./protocol";

/** `depth` is 0 for an agent that is served itself, 1 for a flow's node, and more for what those call. */
export type Words = { kind: "text" | "reasoning"; by: string; depth: number; text: string };
export type Call = { kind: "call"; by: string; call: ToolCall; result?: Message };
export type Output = { kind: "output"; by: string; text: string };
export type Part = Words | Call | Output;

export type Story = { parts: Part[]; nodes: Map<string, Activity["status"]> };

export function storyOf(events: RunEvent[]): Story {
  const nodes: Story["nodes"] = new Map();
  const speaking = new Map<string, Words>();
  const finished = new Set<string>();
  let parts: Part[] = [];

  function hear(event: AgentEvent) {
    const { agent: by, depth } = event;
    if (event.type === "tool_called") {
      speaking.delete(by);
      if (!awaited(parts, event.call.id)) parts.push({ kind: "call", by, call: event.call });
    } else if (event.type === "tool_returned") {
      const asked = awaited(parts, event.call.id);
      if (asked) Object.assign(asked, { call: event.call, result: event.message });
      else parts.push({ kind: "call", by, call: event.call, result: event.message });
    } else {
      let words = speaking.get(by);
      if (words?.kind !== event.type) {
        words = { kind: event.type, by, depth, text: "" };
        speaking.set(by, words);
        parts.push(words);
      }
      words.text += event.text;
    }
  }

  function see(task: TaskEvent) {
    // After a pause all the tasks of its step start again, but those that had finished give nothing more.
    if (finished.has(task.id)) return;
    if (task.interrupts?.length === 0 && !task.error) finished.add(task.id);
    // A loop's turns are tasks of the name "ID.next".
    const [node = ""] = task.name.split(".");
    nodes.set(node, statusOf(task, node));
    speaking.delete(node);
    for (const [by, text] of Object.entries(task.result?.outputs ?? {})) parts.push({ kind: "output", by, text });
  }

  for (const { name, data } of events) {
    if (name === "agent") hear(data);
    else if (name === "tasks") see(data);
    else if (name === "metadata") {
      // Another worker has taken over, and says again what was being said.
      const unfinished = new Set<Part>(data.attempt > 1 ? speaking.values() : []);
      parts = parts.filter((part) => !unfinished.has(part));
      speaking.clear();
    }
  }
  return { parts, nodes };
}

export function storyIn(messages: Message[]): Story {
  const parts: Part[] = [];
  for (const message of messages) {
    const asked = awaited(parts, message.tool_call_id);
    if (asked) asked.result = message;
    if (message.type !== "ai") continue;
    if (textOf(message)) parts.push({ kind: "text", by: "", depth: 0, text: textOf(message) });
    for (const call of message.tool_calls ?? []) parts.push({ kind: "call", by: "", call });
  }
  return { parts, nodes: new Map() };
}

const awaited = (parts: Part[], id?: string) =>
  parts.findLast((part): part is Call => part.kind === "call" && part.call.id === id && !part.result);

function statusOf({ result, error, interrupts }: TaskEvent, node: string): Activity["status"] {
  if (!interrupts) return "running";
  if (error) return "failed";
  if (interrupts.length) return "waiting";
  return result?.[`node:${node}`] === null ? "skipped" : "done";
}
