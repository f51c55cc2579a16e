/** What would run unasked and what would pause, for the selected node or the whole flow. */

import { ArrowLeft, ShieldCheck } from "lucide-react";
import { Fragment } from "react";
import * as Aria from "react-aria-components";
import { messageOf, type Schemas } from "../../api/client";
import { own } from "../../api/json";
import { Button, counted, EffectBadge, Empty, Loading, Notice, visible } from "../../ui";
import { NodeName } from "../fields/NodeName";
import { inspect, inspectFlow, useEditor } from "../store";
import { CheckFailure } from "./CheckFailure";
import { useCheckState } from "./checking";
import { type Action, actionsIn, nodesOf, outerOf, STANDINGS, type Standing, standingOf } from "./findings";
import { Grant } from "./Grant";
import { Guards } from "./Guards";
import { useGrants } from "./grants";
import "../fields/fields.css";
import "./risk.css";

type Risk = Schemas["FlowRisk"];

export default function RiskPanel() {
  const risk = useEditor(({ check }) => check?.risk);
  const isPreview = useEditor(({ preview }) => !!preview);
  const selected = useEditor(({ selection }) => (selection.length === 1 ? selection[0] : undefined));
  const { isBehind, error } = useCheckState();
  return (
    <div className="risk stack" aria-busy={isBehind}>
      <CheckFailure />
      {isPreview && <Notice>This is about the flow as it is now, not the version on the canvas.</Notice>}
      {!selected && <Unfinished />}
      {risk ? <Findings risk={risk} selected={selected} /> : !error && <Loading what="the risks" />}
    </div>
  );
}

function Unfinished() {
  const count = useEditor(({ check }) => check?.problems.length ?? 0);
  const show = (
    <Button small onPress={inspectFlow}>
      Show the problems
    </Button>
  );
  return (
    count > 0 && (
      <Notice tone="warning" action={show}>
        The check found {counted(count, "problem")}.
      </Notice>
    )
  );
}

function Findings({ risk, selected }: { risk: Risk; selected?: string }) {
  const grants = useGrants();
  const isOwn = (id: string) => !selected || outerOf(id) === selected;
  const all = actionsIn(risk);
  const actions = [
    ...all.filter(({ node }) => isOwn(node)),
    ...all.filter(({ node, paths }) => !isOwn(node) && paths.some((path) => nodesOf(path).some(isOwn))),
  ];
  // A node that is not connected has no action, but can still have its grant.
  const ids = new Set([...actions, ...(grants.data ?? []).filter(({ node }) => isOwn(node))].map(({ node }) => node));
  const unknown = Object.entries(risk.unknown).filter(([id]) => isOwn(id));
  return (
    <>
      {selected ? (
        <Role id={selected} risk={risk} matters={ids.size > 0} />
      ) : all.length > 0 ? (
        <Tally actions={all} />
      ) : (
        unknown.length === 0 && (
          <Empty title="Nothing here acts" icon={ShieldCheck}>
            No connected node sends, writes or fetches. Add one, and this shows when it would pause for approval.
          </Empty>
        )
      )}
      {grants.error && <Notice tone="danger">The standing grants could not be read. {messageOf(grants.error)}</Notice>}
      {unknown.map(([id, why]) => (
        <Notice key={id} tone="warning">
          <NodeName id={id} /> could not be judged, so it counts as untrusted and private. {visible(why)}
        </Notice>
      ))}
      {[...ids].map((id) => (
        <Card
          key={id}
          id={id}
          actions={actions.filter(({ node }) => node === id)}
          through={isOwn(id) ? undefined : selected}
        />
      ))}
      {risk.left_out > 0 && (
        <Notice tone="warning">Too many to list: {counted(risk.left_out, "path")} left out.</Notice>
      )}
      {ids.size > 0 && (
        <p className="muted small">
          A thread is clean until it reads untrusted text, such as a web page, or private data. These verdicts are the
          gate's own. They leave out the server's policy and quotas.
        </p>
      )}
    </>
  );
}

const TALLIES: Record<Standing, string> = {
  unasked: "unasked, by a standing grant",
  clean: "unasked, until untrusted text",
  asks: "held for approval",
};

function Tally({ actions }: { actions: Action[] }) {
  return (
    <>
      <h3>This flow has {counted(actions.length, "action")}</h3>
      <ul className="bare risk-tally">
        {STANDINGS.map((standing) => {
          const { length } = actions.filter((action) => standingOf(action) === standing);
          return (
            <li key={standing} className={length ? standing : undefined}>
              <strong>{length}</strong> {TALLIES[standing]}
            </li>
          );
        })}
      </ul>
    </>
  );
}

function Role({ id, risk, matters }: { id: string; risk: Risk; matters: boolean }) {
  const node = own(risk.nodes, id);
  const acts = risk.actions.some((action) => outerOf(action.node) === id);
  const brought = [node?.untrusted && "untrusted text", node?.private && "private data"].filter(Boolean).join(" and ");
  return (
    <>
      <div>
        <Button small icon={ArrowLeft} onPress={() => useEditor.setState({ selection: [] })}>
          The whole flow
        </Button>
      </div>
      <p>
        <NodeName id={id} /> {acts ? "can act" : "takes no action of its own"}
        {brought && `, and brings ${brought} into the thread`}.
        {!acts && (matters ? " It bears on these actions." : " It is on no path from a source to an action.")}
      </p>
    </>
  );
}

function Card({ id, actions, through }: { id: string; actions: Action[]; through?: string }) {
  const [first] = actions;
  return (
    <section className="risk-card" aria-label={`Risks of ${id}`}>
      <div className="risk-card-head row">
        <h3 className="grow">
          <Aria.Button className="risk-link" onPress={() => inspect(outerOf(id), "risk")}>
            <NodeName id={id} />
          </Aria.Button>
        </h3>
        {first && actions.length === 1 && <EffectBadge effect={first.effect} />}
      </div>
      {actions.map((action) => (
        <Fragment key={action.tool}>
          {(actions.length > 1 || action.tool !== id.split("/").at(-1)) && (
            <div className="risk-case">
              <div className="row">
                <code className="grow">{visible(action.tool)}</code>
                {actions.length > 1 && <EffectBadge effect={action.effect} />}
              </div>
            </div>
          )}
          <Guards action={action} through={through} />
        </Fragment>
      ))}
      <Grant id={id} actions={actions} />
    </section>
  );
}
