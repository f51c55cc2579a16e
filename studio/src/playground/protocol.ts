/** The parts of LangGraph's protocol that the playground reads. The OpenAPI document has them only as objects. */

import type { Schemas } from "../api/client";

export type ToolCall = { id: string; name: string; args: unknown };

export type Message = {
  id: string | null;
  type: "human" | "ai" | "tool" | "system";
  content: string | { text?: string }[];
  tool_calls?: ToolCall[];
  tool_call_id?: string;
  status?: "success" | "error";
};

/** An approval, a question or an unknown outcome. With no `approvers`, it is for the thread's owner. */
export type Ask = Schemas["WaitingRequest"];

/** A flow's state also has each node's outputs, or null if it was skipped. */
export type State = {
  messages?: Message[];
  outputs?: Record<string, string>;
  [node: `node:${string}`]: Record<string, unknown> | null | undefined;
};

/** What the playground notes on a run. A run that follows an answer inherits it, and so joins the same turn. */
export type Note = { turn: string; said: string; files: string[] };

export type Run = {
  run_id: string;
  status: "pending" | "running" | "success" | "error" | "timeout" | "interrupted";
  metadata: Partial<Note>;
  error: { message: string } | null;
};

export type AgentEvent = { agent: string; depth: number } & (
  | { type: "text" | "reasoning"; text: string }
  | { type: "tool_called"; call: ToolCall }
  | { type: "tool_returned"; call: ToolCall; message: Message }
);

/** A task that has only started has just its `id` and `name`. */
export type TaskEvent = { id: string; name: string; result?: State; error?: unknown; interrupts?: unknown[] };

export type RunEvent = { id: number } & (
  | { name: "metadata"; data: { attempt: number } }
  | { name: "agent"; data: AgentEvent }
  | { name: "tasks"; data: TaskEvent }
);

export const isOpen = (run: Run) => run.status === "pending" || run.status === "running";

export const textOf = ({ content }: Message) =>
  typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
