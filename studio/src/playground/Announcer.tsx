import { useState } from "react";
import { VisuallyHidden } from "react-aria-components";
import { useSteps } from "./activity";
import { phaseOf, type Turn, useStory } from "./conversation";
import type { Part } from "./story";

/** Tells a screen reader how a turn has ended, if it was seen running. Errors are alerts of their own. */
export function Announcer({ turn }: { turn?: Turn }) {
  const [watched, setWatched] = useState<string>();
  const { parts } = useStory(turn);
  const status = useSteps(turn)?.status;
  const isRunning = !!turn && phaseOf(turn) === "running";
  if (isRunning && watched !== turn.turn) setWatched(turn.turn);
  const isNews = !!turn && !isRunning && turn.turn === watched;
  return (
    <VisuallyHidden aria-live="polite">
      {isNews && turn.asks.length > 0 && "The run waits for an answer."}
      {isNews && status === "stopped" && "The run has stopped."}
      {isNews && status === "done" && `The run has finished. ${parts.flatMap(spoken).join(" ")}`}
    </VisuallyHidden>
  );
}

const spoken = (part: Part) => (part.kind === "output" || (part.kind === "text" && !part.depth) ? [part.text] : []);
