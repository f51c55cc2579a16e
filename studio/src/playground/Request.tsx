import { ForOthers } from "../approvals/Parties";
import { RequestCard } from "../approvals/RequestCard";
import { reread } from "./conversation";
import type { Ask } from "./protocol";

export type RequestProps = { ask: Ask; threadId: string };

/** Something that a run waits for: to answer here, if it is the user's to answer. */
export function Request({ ask, threadId }: RequestProps) {
  if (ask.can_answer || !ask.approvers.length) {
    return <RequestCard requestId={ask.id} onAnswered={() => reread(threadId)} />;
  }
  return <ForOthers request={ask} />;
}
