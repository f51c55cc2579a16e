import { useState } from "react";
import { refresh } from "../api/client";
import { ForOthers } from "../approvals/Parties";
import { RequestCard } from "../approvals/RequestCard";
import type { Request } from "../approvals/requests";
import { useSeen } from "../approvals/seen";
import { Button, counted, LinkButton, Notice } from "../ui";

/** What a thread waits for. As in the inbox, one request has buttons, and no other takes its place unasked. */
export function Waiting({ requests }: { requests: Request[] }) {
  const own = requests.filter((request) => request.can_answer);
  const [first] = useSeen(own, (request) => request.id);
  const [chosen, setChosen] = useState<string>();
  const shown = chosen ?? first?.id;
  const others = shown ? own.filter(({ id }) => id !== shown) : [];
  const isOpen = others.length < own.length;
  const more = `This thread has ${counted(others.length, "more request")} for you.`;
  const showNext = (
    <Button small onPress={() => setChosen(others[0]?.id)}>
      Show the next
    </Button>
  );
  return (
    <>
      {others.length > 0 && !isOpen && (
        <Notice tone="warning" action={showNext}>
          {more}
        </Notice>
      )}
      {shown && <RequestCard requestId={shown} onAnswered={() => refresh("/threads/{thread_id}/steps")} />}
      {others.length > 0 && isOpen && (
        <Notice
          tone="warning"
          action={
            <LinkButton small href="/approvals">
              See all
            </LinkButton>
          }
        >
          {more}
        </Notice>
      )}
      {requests
        .filter((request) => !request.can_answer)
        .map((request) => (
          <ForOthers key={request.id} request={request} />
        ))}
    </>
  );
}
