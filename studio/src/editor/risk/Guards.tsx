/** What stands before one action, in each state that a thread can be in. */

import { Hand, Play, Stamp } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import * as Aria from "react-aria-components";
import { Badge, LabelBadge, Tip, visible } from "../../ui";
import { NodeName } from "../fields/NodeName";
import { type Action, byGuard, type Guard, nodesOf, type Path, partsOf, sharedWhy } from "./findings";
import { usePointing } from "./pointing";

/** With `through`, only the paths that start at that node or pass it are listed. */
export function Guards({ action, through }: { action: Action; through?: string }) {
  const { when_clean, at_worst } = action;
  const paths = action.paths.filter((path) => !through || nodesOf(path).includes(through));
  const addsUp = !(action.paths.length ? action.paths.map(({ guard }) => guard) : [when_clean]).some(
    ({ verdict }) => verdict === at_worst.verdict,
  );
  return (
    <>
      <Case when="On a clean thread" guard={when_clean} why={partsOf(when_clean).why} />
      {byGuard(paths).map(({ guard, paths: same }) => (
        <Case
          key={guard.text}
          when={`After reading ${same.length > 1 ? "any of these" : "this"}`}
          guard={guard}
          why={sharedWhy(same)}
        >
          {same.map((path) => (
            <Source key={path.source} path={path} />
          ))}
        </Case>
      ))}
      {addsUp && <Case when="After reading every source" guard={at_worst} why={partsOf(at_worst).why} />}
    </>
  );
}

const VERDICTS = {
  asks: { icon: Hand, tone: "good", label: "Pauses" },
  runs: { icon: Play, tone: "accent", label: "Runs unasked" },
  granted: { icon: Stamp, tone: "warning", label: "Granted" },
} as const;

function Case({ when, guard, why, children }: { when: string; guard: Guard; why: string; children?: ReactNode }) {
  const { icon, tone, label } = VERDICTS[guard.verdict];
  return (
    <div className="risk-case">
      <div className="row wrap">
        <span className="label risk-when">{when}</span>
        <Badge icon={icon} tone={tone}>
          {label}
        </Badge>
      </div>
      <p className="small">
        {visible(partsOf(guard).rule)} <span className="muted">{visible(why)}</span>
      </p>
      {children}
    </div>
  );
}

function Source({ path }: { path: Path }) {
  const pointer = usePointing(nodesOf(path));
  return (
    <Tip text={visible(path.guard.text)}>
      <Aria.Button className="risk-source" {...pointer}>
        <span className="row wrap">
          <span>
            {path.needs_attachment && "An attachment at "}
            <NodeName id={path.source} />
          </span>
          {path.untrusted && <LabelBadge label="untrusted" />}
          {path.private && <LabelBadge label="private" />}
        </span>
        <span className="risk-route muted small">
          {path.route.length === 0 && "if read earlier"}
          {[...path.route.entries()].map(([place, id]) => (
            <Fragment key={place}>
              {place > 0 && " → "}
              <NodeName id={id} />
            </Fragment>
          ))}
        </span>
      </Aria.Button>
    </Tip>
  );
}
