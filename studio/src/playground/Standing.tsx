import { LoaderCircle } from "lucide-react";
import type { ComponentType } from "react";
import { Notice } from "../ui";
import { useSteps } from "./activity";
import { phaseOf, type Turn, useStory } from "./conversation";
import { NodeButton, useTitle } from "./nodes";
import type { RequestProps } from "./Request";

export type TurnProps = { turn: Turn; Request: ComponentType<RequestProps> };

/** That a turn is running, what it waits for, or why it did not finish. */
export function Standing({ turn, Request }: TurnProps) {
  const { nodes, isLost, error } = useStory(turn);
  const { run, asks, threadId } = turn;
  const isStopped = useSteps(turn)?.status === "stopped" || run.status === "interrupted";
  // Without its events, an error still starts with the id of its node.
  const failed = [...nodes].find(([, status]) => status === "failed")?.[0] ?? run.error?.message.split(":")[0];
  const title = useTitle(failed ?? "");
  return (
    <>
      {asks.map((ask) => (
        <Request key={ask.id} ask={ask} threadId={threadId} />
      ))}
      {error && <Notice tone="danger">{error.message}</Notice>}
      {run.error && (
        <Notice tone="danger" action={failed && <NodeButton id={failed} />}>
          {failed && run.error.message.startsWith(`${failed}:`)
            ? title + run.error.message.slice(failed.length)
            : run.error.message}
        </Notice>
      )}
      {isStopped && !run.error && <p className="muted">Stopped.</p>}
      {phaseOf(turn) === "running" && (
        <p className="row muted small">
          <LoaderCircle aria-hidden size={14} className="spin" />
          {isLost ? "The connection was lost. Trying again…" : "Running…"}
        </p>
      )}
    </>
  );
}
