import { Fragment } from "react";
import { http } from "../api/client";
import { threadPath } from "../shell/paths";
import { useMe } from "../shell/session";
import { Dialog, dateTime, Exact, LinkButton, visible } from "../ui";
import { Paged, usePages } from "../ui/paging";
import { belongTogether, type Deed, whoIs, wordsOf } from "./deeds";
import { Happening } from "./Happening";

export function DeedDialog({ deed, onClose }: { deed: Deed; onClose: () => void }) {
  const { words, name = "" } = wordsOf(deed);
  const thread = useMe().user === deed.owner && deed.thread;
  const footer = thread && <LinkButton href={threadPath(thread)}>Open the thread</LinkButton>;
  return (
    <Dialog title={`${words} ${name}`} wide footer={footer} onClose={onClose}>
      <Parties deed={deed} />
      {belongTogether(deed, deed) ? <Course deed={deed} /> : <Contents deed={deed} />}
      <details className="audit-record">
        <summary>The whole record</summary>
        <Exact value={deed} copy="Copy the record" />
      </details>
    </Dialog>
  );
}

function Parties({ deed }: { deed: Deed }) {
  const told = Object.entries({
    Time: dateTime(deed.time),
    "Who acted": whoIs(deed.actor),
    "Asked by": deed.asked_by && whoIs(deed.asked_by),
    "Approved by": deed.approved_by && whoIs(deed.approved_by),
    Through: deed.agents.map(whoIs).join(" → "),
    User: deed.owner,
    Thread: deed.thread,
    Run: deed.run,
  });
  return (
    <dl className="audit-parties">
      {told.map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt className="muted small">{name}</dt>
              <dd>{visible(value)}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

function Contents({ deed: { args, note, facts } }: { deed: Deed }) {
  const parts = Object.entries({ Arguments: args, Note: note, Details: Object.keys(facts).length > 0 && facts });
  return parts.map(
    ([name, value]) =>
      value && (
        <Fragment key={name}>
          <div className="muted small">{name}</div>
          <Exact value={value} />
        </Fragment>
      ),
  );
}

/** A call with its outcome, or a request with its answer. The table's filters may have left out either half. */
function Course({ deed }: { deed: Deed }) {
  const query = { user: deed.owner, thread_id: deed.thread, models: deed.category === "model", limit: 1000 };
  const course = usePages("/audit", { courseOf: deed }, async (after, signal) => {
    const { data, response } = await http.GET("/audit", { params: { query: { ...query, after } }, signal });
    return { data: data?.filter((other) => belongTogether(deed, other)), response };
  });
  return (
    <Paged query={course} what="the outcome" empty={<Contents deed={deed} />}>
      {(deeds) => (
        <ol className="bare audit-course">
          {deeds.map((one) => (
            <li key={one.seq}>
              <div className="row wrap">
                <h3 className="grow">
                  <Happening deed={one} />
                </h3>
                <span className="muted small">
                  {whoIs(one.actor)} · {dateTime(one.time)}
                </span>
              </div>
              <Contents deed={one} />
            </li>
          ))}
          {deeds.length === 1 && !course.hasNextPage && <li className="muted">No outcome is recorded.</li>}
        </ol>
      )}
    </Paged>
  );
}
