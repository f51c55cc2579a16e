/** What a flow's webhook nodes are to give. */

import { parseExactly } from "../api/json";
import type { FlowNode } from "../editor/flow";
import { TextField } from "../ui";

type Props = { webhook: FlowNode; value: string; onChange: (value: string) => void };

export function PayloadField({ webhook, ...field }: Props) {
  return (
    <TextField
      label="Webhook payload"
      help="JSON. Left empty, the node's sample stands in."
      placeholder={JSON.stringify(webhook.values?.sample ?? {})}
      rows={3}
      mono
      {...field}
    />
  );
}

export function payloadIn(text: string): unknown {
  try {
    return text.trim() ? parseExactly(text) : undefined;
  } catch (error) {
    throw new Error(`The payload is not JSON. ${(error as SyntaxError).message}`);
  }
}
