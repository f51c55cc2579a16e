/** What a request is about. */

import { MessageCircleQuestionMark, ShieldQuestionMark, TriangleAlert } from "lucide-react";
import { Diff, EffectBadge, Exact, Notice, visible } from "../ui";
import { questionIn } from "./question";
import type { Request } from "./requests";
import { ValueList } from "./ValueList";

export const KINDS = {
  approval: { name: "Approval", Icon: ShieldQuestionMark },
  unknown_outcome: { name: "Unknown outcome", Icon: TriangleAlert },
  question: { name: "Question", Icon: MessageCircleQuestionMark },
};

/** A list in prose also has lines that start with "-", so those alone do not make a diff. */
const isDiff = (text: string) => /^(@@ |\+|~ )/m.test(text);

export function Call({ request }: { request: Request }) {
  const { tool, effect, why, args, preview } = request;
  return (
    <>
      <div className="row wrap">
        <h2 className="request-tool">{visible(tool)}</h2>
        <EffectBadge effect={effect} />
      </div>
      {request.kind === "unknown_outcome" ? <Notice tone="warning">{visible(why)}</Notice> : <p>{visible(why)}</p>}
      {Object.keys(args).length > 0 ? <ValueList values={args} /> : <p className="muted">It has no arguments.</p>}
      {preview && (
        <div className="field">
          <h3 className="label">Preview</h3>
          {isDiff(preview) ? <Diff text={preview} /> : <Exact value={preview} />}
        </div>
      )}
    </>
  );
}

export function Question({ request }: { request: Request }) {
  const { text, rest = {} } = questionIn(request.value);
  return (
    <>
      <h2 className="request-question">{visible(text) || "The run needs an answer"}</h2>
      {Object.keys(rest).length > 0 && <ValueList values={rest} />}
    </>
  );
}
