/** Whose run a request is in, and whom it waits for. */

import { Link } from "react-aria-components";
import { threadPath } from "../shell/paths";
import { useMe } from "../shell/session";
import { Facts, GraphName, Notice, visible, When } from "../ui";
import type { Request } from "./requests";

const audience = (name: string) => name.replace(/^user:/, "").replace(/^role:/, "anyone with the role ");
const approversOf = ({ approvers }: Request) => visible(approvers.map(audience).join(", or "));

export function Parties({ request }: { request: Request }) {
  const { agent, owner, thread_id, expires, can_follow } = request;
  const facts = {
    Run: <GraphName name={agent} />,
    For: useMe().user === owner ? "you" : visible(owner),
    Thread: can_follow ? <Link href={threadPath(thread_id)}>{visible(thread_id)}</Link> : visible(thread_id),
    "Waits for": approversOf(request) || "you",
    Expires: expires ? (
      <>
        <When time={expires} />, which rejects it
      </>
    ) : (
      "never"
    ),
  };
  return (
    <div className="small">
      <Facts facts={facts} />
    </div>
  );
}

/** Stands for a request that is not the user's to answer. */
export function ForOthers({ request }: { request: Request }) {
  return (
    <Notice tone="warning">
      {request.tool ? <code>{visible(request.tool)}</code> : "A question"} waits for{" "}
      {approversOf(request) || "an answer that your role may not give"}. The run goes on once it is answered.
    </Notice>
  );
}
