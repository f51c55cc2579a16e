/** A node's standing grant: its bounds as the server holds them, and giving and revoking it. */

import { Stamp } from "lucide-react";
import { useState } from "react";
import type { Schemas } from "../../api/client";
import { useMe } from "../../shell/session";
import { attempt, Button, Exact, Notice, Opens, visible, When } from "../../ui";
import { NodeName } from "../fields/NodeName";
import { isEditable, useEditor } from "../store";
import type { Action } from "./findings";
import { GrantDialog } from "./GrantDialog";
import { giveGrant, revokeGrant, useGrants } from "./grants";

export function Grant({ id, actions }: { id: string; actions: Action[] }) {
  const node = useEditor(({ flow }) => flow.nodes.find((each) => each.id === id));
  const canEdit = useEditor(isEditable);
  const canGive = useMe().can("approve") && canEdit;
  const grant = useGrants().data?.find((each) => each.node === id);
  const [warnings, setWarnings] = useState<string[]>([]);

  if (id.includes("/"))
    return <p className="risk-case muted small">It is in a sub-flow. Its grants are given there.</p>;
  if (!node || !(grant || canGive)) return null;
  return (
    <div className={`risk-case ${grant ? "risk-grant" : ""}`}>
      {grant &&
        warnings.map((warning) => (
          <Notice key={warning} tone="warning">
            {visible(warning)}
          </Notice>
        ))}
      {grant && <Bounds grant={grant} />}
      <div className="row wrap">
        {canGive && (
          <Opens small icon={grant ? undefined : Stamp} label={grant ? "Change…" : "Give a standing grant…"}>
            {(close) => (
              <GrantDialog
                {...{ node, actions }}
                disclosed={grant?.may_disclose ?? []}
                onGive={async (mayDisclose) => setWarnings(await giveGrant(id, mayDisclose))}
                onClose={close}
              />
            )}
          </Opens>
        )}
        {grant && canEdit && (
          <Button small onPress={() => attempt(() => revokeGrant(id), "The grant is revoked.")}>
            Revoke
          </Button>
        )}
      </div>
    </div>
  );
}

function Bounds({ grant }: { grant: Schemas["StandingGrant"] }) {
  const tools = Object.entries(grant.bounds);
  const pins = tools.flatMap(([tool, bounds]) =>
    Object.entries(bounds).map(([name, wanted]) => ({ name: tools.length > 1 ? `${tool}: ${name}` : name, wanted })),
  );
  return (
    <>
      <p>
        <span className="label">Standing grant</span>{" "}
        <span className="muted small">
          by {visible(grant.by)}, <When time={grant.given} />
        </span>
      </p>
      {!grant.is_current && <Notice tone="warning">It no longer holds, since what it is bound to has changed.</Notice>}
      {pins.length === 0 && <p className="small">It fixes no argument.</p>}
      <dl className="risk-terms small">
        {pins.map(({ name, wanted }) => (
          <div key={name}>
            <dt className="muted">Only where {visible(name)} is</dt>
            <dd>
              <Exact value={wanted} />
            </dd>
          </div>
        ))}
        <Names title="It may disclose" ids={grant.may_disclose} />
        <Names title="It ends with a change to" ids={grant.bound_to} />
      </dl>
    </>
  );
}

function Names({ title, ids }: { title: string; ids: string[] }) {
  return (
    <div>
      <dt className="muted">{title}</dt>
      <dd className="risk-names">
        {ids.length ? ids.map((id) => <NodeName key={id} id={id} />) : "No private data but its own answers"}
      </dd>
    </div>
  );
}
