import { Paperclip } from "lucide-react";
import { Badge } from "../ui";
import { useSteps } from "./activity";
import { phaseOf, useStory } from "./conversation";
import { Deed, deedsIn } from "./deeds";
import { Parts } from "./Parts";
import { Standing, type TurnProps } from "./Standing";
import { Totals } from "./Totals";

/** What the user sent, and the answer as far as it has come. */
export function TurnView({ turn, Request }: TurnProps) {
  const { parts, nodes } = useStory(turn);
  const steps = useSteps(turn);
  const { said, files, threadId } = turn;
  const phase = phaseOf(turn);
  const deeds = deedsIn(steps?.steps ?? [], parts);
  const isSilent = phase === "over" && steps?.status === "done" && nodes.size > 0 && !parts.length && !deeds.length;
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
        {deeds.map(({ id, ...deed }) => (
          <Deed key={id} {...deed} />
        ))}
        <Parts parts={parts} phase={phase} />
        {isSilent && <p className="muted">It has finished, and nothing reached an output node.</p>}
        <Standing turn={turn} Request={Request} />
      </article>
      {phase !== "running" && <Totals used={steps?.usage} threadId={threadId} />}
    </div>
  );
}
