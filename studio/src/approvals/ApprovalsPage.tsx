/** The inbox. Only the request that is shown has buttons, and only the user changes which one that is. */

import { ArrowLeft, ArrowRight, Inbox } from "lucide-react";
import { useParams } from "wouter";
import { api, messageOf } from "../api/client";
import { Empty, LinkButton, Loaded, Notice, Page } from "../ui";
import { RequestCard } from "./RequestCard";
import { RequestLink } from "./RequestLink";
import { POLL_MS, type Request } from "./requests";
import { useSeen } from "./seen";
import "./inbox.css";

const MOST = 200;

export default function ApprovalsPage() {
  const { requestId } = useParams<{ requestId?: string }>();
  const query = api.useQuery(
    "get",
    "/approvals",
    { params: { query: { limit: MOST } } },
    { refetchInterval: POLL_MS, gcTime: 0 },
  );
  return (
    <Page title="Approvals" about="Runs wait here for you before they act.">
      {query.isRefetchError && <Notice tone="warning">This list may be out of date. {messageOf(query.error)}</Notice>}
      <Loaded query={query} what="your requests">
        {(open) => <Requests open={open} chosen={requestId} />}
      </Loaded>
    </Page>
  );
}

function Requests({ open, chosen }: { open: Request[]; chosen?: string }) {
  const seen = useSeen(open, (request) => request.id);
  const shown = chosen ?? seen[0]?.id;
  if (shown === undefined) {
    return (
      <Empty title="Nothing waits for you" icon={Inbox} action={<LinkButton href="/runs">See your runs</LinkButton>}>
        When a run wants to send, change or ask something, it pauses and appears here.
      </Empty>
    );
  }
  const openIds = new Set(open.map((request) => request.id));
  const at = seen.findIndex((request) => request.id === shown);
  const next = [...seen.slice(at + 1), ...seen].find(({ id }) => id !== shown && openIds.has(id));
  return (
    <div className={`inbox ${chosen ? "chosen" : ""}`}>
      <nav className="inbox-list" aria-label="Requests">
        <p className="inbox-count muted small">
          {open.length === MOST ? `The oldest ${MOST} that wait` : `${open.length || "None"} waiting`}
        </p>
        {seen.map((request) => (
          <RequestLink
            key={request.id}
            request={request}
            isOpen={openIds.has(request.id)}
            isShown={request.id === shown}
          />
        ))}
      </nav>
      <div className="inbox-shown stack">
        <div className="inbox-moves row">
          <LinkButton href="/approvals" icon={ArrowLeft}>
            All requests
          </LinkButton>
          {next && (
            <LinkButton href={`/approvals/${next.id}`} icon={ArrowRight}>
              Next
            </LinkButton>
          )}
        </div>
        <RequestCard requestId={shown} />
      </div>
    </div>
  );
}
