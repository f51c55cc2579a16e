/** What came of the approved calls that nodes made by themselves. No event tells of those. */

import type { Schemas } from "../api/client";
import { Notice, visible } from "../ui";
import { useTitle } from "./nodes";
import type { Part } from "./story";

const SHOWN_CHARS = 300;

/** An agent's calls are left out, since they are among the `parts`. */
export function deedsIn(steps: Schemas["Step"][], parts: Part[]) {
  const told = new Set(parts.flatMap((part) => (part.kind === "call" ? part.call.name : [])));
  return steps.flatMap(({ node, calls }) =>
    calls
      .filter(
        (call) =>
          ["tool", "action"].includes(call.category) &&
          call.request_id &&
          call.status === "done" &&
          !told.has(call.name),
      )
      .map(({ request_id, result }) => ({ id: request_id, node, result: result?.text ?? "" })),
  );
}

export function Deed({ node, result }: { node: string; result: string }) {
  return (
    <Notice tone="good">
      <strong>{visible(useTitle(node))} is done.</strong> {visible(result.slice(0, SHOWN_CHARS))}
      {result.length > SHOWN_CHARS && "…"}
    </Notice>
  );
}
