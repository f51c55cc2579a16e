import { useState } from "react";
import { refresh } from "../api/client";
import { RequestCard } from "../approvals/RequestCard";
import type { Request } from "../approvals/requests";
import { useSeen } from "../approvals/seen";
import { Button, Notice, visible } from "../ui";

/** What a thread waits for. As in the inbox, one request has buttons, and no other takes its place unasked. */
export function Waiting({ requests }: { requests: Request[] }) {
  const own = requests.filter((request) => request.can_answer);
  const seen = useSeen(own, (request) => request.id);
  const [chosen, setChosen] = useState<string>();
  const shown = chosen ?? seen[0]?.id;
  const [next, ...more] = own.filter(({ id }) => id !== shown);
  return (
    <>
      {shown && <RequestCard requestId={shown} onAnswered={() => refresh("/threads/{thread_id}/steps")} />}
      {next && (
        <Notice
          tone="warning"
          action={
            <Button small onPress={() => setChosen(next.id)}>
              Show the next
            </Button>
          }
        >
          {more.length > 0 ? `${more.length + 1} more requests wait` : "Another request waits"} for you.
        </Notice>
      )}
      {requests
        .filter((request) => !request.can_answer)
        .map(({ id, tool, approvers }) => (
          <Notice key={id} tone="warning">
            {visible(tool) || "A question"} waits for{" "}
            {visible(approvers.join(" or ")) || "an answer that your role may not give"}.
          </Notice>
        ))}
    </>
  );
}
