import { LoaderCircle, Paperclip } from "lucide-react";
import type { ComponentType } from "react";
import { Badge, Notice } from "../ui";
import { type Turn, useStory } from "./conversation";
import { NodeButton } from "./nodes";
import { Parts, type Phase } from "./Parts";
import { isOpen } from "./protocol";
import type { RequestProps } from "./Request";

export const phaseOf = ({ run, asks }: Turn): Phase => (isOpen(run) ? "running" : asks.length ? "waiting" : "over");

/** What the user sent, and the answer as far as it has come. */
export function TurnView({ turn, Request }: { turn: Turn; Request: ComponentType<RequestProps> }) {
  const { parts, nodes, isLost, error } = useStory(turn);
  const { run, said, files, asks, threadId } = turn;
  const phase = phaseOf(turn);
  const failed = [...nodes].find(([, status]) => status === "failed")?.[0] ?? run.error?.message.split(":")[0];
  return (
    <div className="playground-turn">
      <div className="playground-said">
        {said || (!files.length && <span className="muted">Run with no message</span>)}
        {files.length > 0 && (
          <Badge icon={Paperclip}>
            <span className="clip">{files.join(", ")}</span>
          </Badge>
        )}
      </div>
      <article className="playground-answer" aria-label="Answer">
        <Parts parts={parts} phase={phase} />
        {asks.map((ask) => (
          <Request key={ask.id} ask={ask} threadId={threadId} />
        ))}
        {error && <Notice tone="danger">{error.message}</Notice>}
        {run.error && (
          <Notice tone="danger" action={failed && <NodeButton id={failed} />}>
            {run.error.message}
          </Notice>
        )}
        {run.status === "interrupted" && <p className="muted">Stopped.</p>}
        {phase === "running" && (
          <p className="row muted small">
            <LoaderCircle aria-hidden size={14} className="spin" />
            {isLost ? "The connection was lost. Trying again…" : "Running…"}
          </p>
        )}
      </article>
    </div>
  );
}
