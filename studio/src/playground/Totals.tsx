import { Link } from "react-aria-components";
import type { Activity } from "../editor/store";
import { threadPath } from "../shell/paths";
import { figures } from "../ui";

/** What a run or a node has used, and the way to the whole run. */
export function Totals({ used, threadId }: { used?: Omit<Activity, "status">; threadId: string }) {
  return (
    <p className="row wrap muted small">
      {used && figures(used)}
      <Link href={threadPath(threadId)}>See the run</Link>
    </p>
  );
}
