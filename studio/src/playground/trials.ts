/** Running one node, with what feeds it. */

import { http } from "../api/client";
import { endOf, type Flow, type FlowNode } from "../editor/flow";
import { saveNow } from "../editor/saving";
import { useEditor } from "../editor/store";
import { payloadIn } from "./Payload";
import { switchTo, trialOf } from "./place";

export type Sample = { message: string; payload: string };

/** The nodes before this one, or itself, that take something from whoever runs the flow. */
export function inputsOf(flow: Flow, id: string): { chat?: FlowNode; webhook?: FlowNode } {
  const before = new Set([id]);
  for (const node of before) {
    for (const { from, to } of flow.edges) if (endOf(to)[0] === node) before.add(endOf(from)[0]);
  }
  const find = (type: string) => flow.nodes.find((node) => node.type === type && before.has(node.id));
  return { chat: find("chat_input"), webhook: find("webhook") };
}

/** Gives the thread of the run. */
export async function runNode(id: string, sample?: Sample): Promise<string | undefined> {
  const { flow_id, assistant_id } = useEditor.getState().stored;
  const body = { message: sample?.message, payload: payloadIn(sample?.payload ?? "") };
  await saveNow();
  const params = { path: { flow_id, node_id: id } };
  const { data } = await http.POST("/flows/{flow_id}/nodes/{node_id}/run", { params, body });
  switchTo(trialOf(assistant_id), data?.thread_id);
  return data?.thread_id;
}
