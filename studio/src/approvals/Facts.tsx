import { Link } from "react-aria-components";
import { useMe } from "../shell/session";
import { GraphName, visible, When } from "../ui";
import type { Request } from "./requests";

const audience = (name: string) => name.replace(/^user:/, "").replace(/^role:/, "anyone with the role ");

/** Whose run it is and where, who may answer, and until when. */
export function Facts({ request }: { request: Request }) {
  const { owner, thread_id, approvers, expires } = request;
  const isOwn = useMe().user === owner;
  return (
    <dl className="request-facts">
      <dt>Run</dt>
      <dd>
        <GraphName name={request.agent} />
      </dd>
      <dt>For</dt>
      <dd>{isOwn ? "you" : visible(owner)}</dd>
      <dt>Thread</dt>
      <dd>
        {request.can_follow ? (
          <Link href={`/runs/${encodeURIComponent(thread_id)}`}>{visible(thread_id)}</Link>
        ) : (
          visible(thread_id)
        )}
      </dd>
      <dt>Waits for</dt>
      <dd>{visible(approvers.map(audience).join(", or ")) || "you"}</dd>
      <dt>Expires</dt>
      <dd>
        {expires ? (
          <>
            <When time={expires} />, which rejects it
          </>
        ) : (
          "never"
        )}
      </dd>
    </dl>
  );
}
