import { Link } from "react-aria-components";
import type { Activity } from "../editor/store";
import { counted, dollars, duration } from "../ui";

/** What a run or a node has used, and the way to the whole run. */
export function Totals({ used, threadId }: { used?: Omit<Activity, "status">; threadId: string }) {
  const { seconds, tokens, cost } = used ?? {};
  const figures = [
    seconds !== undefined && duration(seconds),
    tokens && counted(tokens, "token"),
    cost && dollars(cost),
  ];
  return (
    <p className="row wrap muted small">
      {figures.filter(Boolean).join(" · ")}
      <Link href={`/runs/${encodeURIComponent(threadId)}`}>See the run</Link>
    </p>
  );
}
