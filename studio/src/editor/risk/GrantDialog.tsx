/** Asks for a standing grant, showing what it would fix and what it would leave open. */

import { useState } from "react";
import { own } from "../../api/json";
import { Badge, Confirm, Exact, Tick, toggled } from "../../ui";
import { useComponent } from "../catalog";
import { NodeName } from "../fields/NodeName";
import { endOf, type FlowNode } from "../flow";
import { useEditor } from "../store";
import { type Action, outerOf } from "./findings";

type Props = {
  node: FlowNode;
  actions: Action[];
  disclosed: string[];
  onGive: (mayDisclose: string[]) => Promise<void>;
  onClose: () => void;
};

export function GrantDialog({ node, actions, disclosed, onGive, onClose }: Props) {
  const [chosen, setChosen] = useState(disclosed);
  const leaving = actions.filter(({ effect }) => effect !== "write").flatMap(({ paths }) => paths);
  const found = leaving.filter((path) => path.private && path.source !== node.id).map(({ source }) => outerOf(source));
  const sources = [...new Set([...found, ...disclosed])];
  return (
    <Confirm title="Give a standing grant" verb="Give the grant" onConfirm={() => onGive(chosen)} onClose={onClose}>
      <p>
        <NodeName id={node.id} /> will act without asking, any number of times and in everyone's runs, even after
        untrusted text has been read. Changing the node ends the grant.
      </p>
      <Terms node={node} />
      {sources.length > 0 && (
        <fieldset>
          <legend className="label">Private data that it may send there</legend>
          {sources.map((id) => (
            <Tick key={id} isOn={chosen.includes(id)} onChange={(isOn) => setChosen(toggled(chosen, id, isOn))}>
              <NodeName id={id} />
            </Tick>
          ))}
          <p className="muted small">
            With an open input, it still asks once the thread holds data that is not ticked.
          </p>
        </fieldset>
      )}
    </Confirm>
  );
}

function Terms({ node }: { node: FlowNode }) {
  const component = useComponent(node);
  const edges = useEditor(({ flow }) => flow.edges);
  const isTool = edges.some(({ from }) => from === `${node.id}.tool`);
  const settings = component?.settings.filter(({ name }) => own(node.values, name) !== undefined) ?? [];
  return (
    <dl className="risk-terms">
      {[...(component?.inputs ?? []), ...settings].map((field) => {
        const feeders = edges.filter(({ to }) => to === `${node.id}.${field.name}`).map(({ from }) => from);
        const typed = own(node.values, field.name) ?? (field.destination ? field.default : null);
        const isFixed = feeders.length === 0 && typed !== null;
        if (!isFixed && feeders.length === 0 && !isTool) return null;
        return (
          <div key={field.name}>
            <dt className="row">
              <span className="label">{field.title}</span>
              <Badge tone={isFixed ? "good" : "warning"}>{isFixed ? "fixed" : "open"}</Badge>
            </dt>
            <dd>
              {isFixed && <Exact value={typed} />}
              {!isFixed && feeders.length === 0 && <p className="muted">Whatever the agent chooses.</p>}
              {feeders.map((end) => (
                <p key={end} className="muted">
                  Whatever <NodeName id={endOf(end)[0]} /> gives.
                </p>
              ))}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}
