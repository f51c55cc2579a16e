import { hasStatus, messageOf } from "../api/client";
import { Button, Loading, Notice, visible } from "../ui";
import { Actions } from "./Actions";
import { Parties } from "./Parties";
import { isGone, outcomeOf, type Request, useAnswer, useReplies, useRequest } from "./requests";
import { Sources } from "./Sources";
import { Call, KINDS, Question } from "./Subject";
import "./approvals.css";

type Props = { requestId: string; onAnswered?: (runId: string | null) => void };

/** A request, with its answers. `onAnswered` gets the run in which its thread goes on, if the user may follow that. */
export function RequestCard({ requestId, onAnswered }: Props) {
  const { data, error, refetch } = useRequest(requestId);
  // The key keeps what was typed for one request from being sent for another.
  if (data) return <Card key={data.id} request={data} isClosed={isGone(error)} onAnswered={onAnswered} />;
  if (!error) return <Loading what="the request" />;
  if (hasStatus(error, 403, 404)) return <Notice tone="warning">{messageOf(error)}</Notice>;
  return (
    <Notice
      tone="danger"
      action={
        <Button small onPress={() => refetch()}>
          Try again
        </Button>
      }
    >
      {messageOf(error)}
    </Notice>
  );
}

/** The button that had the focus is gone once it has been answered with. */
const takeFocus = (element: HTMLElement | null) => element?.focus({ preventScroll: true });

function Card({ request, isClosed, onAnswered }: { request: Request; isClosed: boolean } & Pick<Props, "onAnswered">) {
  const reply = useReplies((replies) => replies.get(request.id));
  const { mutate, isPending, isSuccess, error, reset } = useAnswer(request.id, onAnswered);
  const outcome = reply || (isClosed && !isPending) ? outcomeOf(request, reply) : undefined;
  const { name, Icon } = KINDS[request.kind];
  const isQuestion = request.kind === "question";
  return (
    <article
      className={`request card stack ${outcome ? "settled" : ""}`}
      aria-label={isQuestion ? name : `${name}: ${visible(request.tool)}`}
    >
      <p className="request-kind row">
        <Icon aria-hidden size={15} />
        {name}
      </p>
      {isQuestion ? (
        <Question request={request} />
      ) : (
        <Call request={reply?.args ? { ...request, args: reply.args, preview: null } : request} />
      )}
      <Sources read={request} />
      <Parties request={request} />
      <div className="request-foot stack">
        {outcome ? (
          <div role="status" tabIndex={-1} ref={isSuccess ? takeFocus : undefined}>
            <Notice tone={outcome.tone === "good" ? "good" : "warning"}>
              <strong>{outcome.label}.</strong> {visible(outcome.detail)}
            </Notice>
          </div>
        ) : request.can_answer ? (
          <Actions request={request} answering={{ send: mutate, isPending }} onBack={reset} />
        ) : (
          <p className="muted">Your role may not answer this. Ask an admin for one that may.</p>
        )}
        {error && !outcome && <Notice tone="danger">{visible(messageOf(error))}</Notice>}
      </div>
    </article>
  );
}
