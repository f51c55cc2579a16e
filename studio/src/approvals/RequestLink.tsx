import { Link } from "react-aria-components";
import { useMe } from "../shell/session";
import { Badge, EffectBadge, useGraphName, visible } from "../ui";
import { questionIn } from "./question";
import { outcomeOf, type Request, useReplies } from "./requests";
import { KINDS } from "./Subject";

/** A request's line in the inbox. It has no answers, since it does not show the whole call. */
export function RequestLink({ request, isOpen, isShown }: { request: Request; isOpen: boolean; isShown: boolean }) {
  const reply = useReplies((replies) => replies.get(request.id));
  const agent = useGraphName(request.agent);
  const isOwn = useMe().user === request.owner;
  const outcome = reply || !isOpen ? outcomeOf(request, reply) : undefined;
  const { name, Icon } = KINDS[request.kind];
  const isQuestion = request.kind === "question";
  const given = Object.values(request.args).filter((value) => typeof value === "string" && value);
  // A digest stands for content that only the preview tells of.
  const texts = request.preview && given.some((text) => String(text).startsWith("sha256:")) ? [request.preview] : given;
  return (
    <Link
      href={`/approvals/${request.id}`}
      className={`inbox-link ${outcome ? "settled" : ""}`}
      aria-current={isShown || undefined}
    >
      <Icon aria-hidden size={18} />
      <span className="row">
        <strong className="clip grow">{isQuestion ? name : visible(request.tool)}</strong>
        {outcome ? (
          <Badge tone={outcome.tone}>{outcome.label}</Badge>
        ) : request.kind === "unknown_outcome" ? (
          <Badge tone="danger">{name}</Badge>
        ) : (
          !isQuestion && <EffectBadge effect={request.effect} />
        )}
      </span>
      <span className="clip">
        {visible((isQuestion ? questionIn(request.value).text : texts.join(" · ")).slice(0, 200))}
      </span>
      <span className="clip muted small">{isOwn ? agent : `For ${visible(request.owner)}: ${agent}`}</span>
    </Link>
  );
}
