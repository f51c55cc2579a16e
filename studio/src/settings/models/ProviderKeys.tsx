import { Check } from "lucide-react";
import { useState } from "react";
import { useMe } from "../../shell/session";
import { Badge, type Column, Confirm, Notice, Opens, Table } from "../../ui";
import { Removal, SecretField } from "../parts";
import { TenantWide } from "../TenantWide";
import { removeSecret, storeSecret } from "../vault";
import { type Keyed, useSlotOf } from "./catalog";

const WHOSE = { own: "Your key", tenant: "The tenant's key", environment: "The server's environment" };

const COLUMNS: Column<Keyed>[] = [
  { title: "Provider", cell: ({ title }) => <span className="label">{title}</span> },
  {
    title: "Key",
    cell: ({ key }) =>
      key ? (
        <Badge tone="good" icon={Check}>
          {WHOSE[key]}
        </Badge>
      ) : (
        <span className="muted">None</span>
      ),
  },
  { title: "Secret", cell: ({ secret }) => <code className="muted">{secret}</code> },
  { title: "Actions", hideTitle: true, cell: (provider) => <Actions provider={provider} /> },
];

export function ProviderKeys({ providers }: { providers: Keyed[] }) {
  return <Table label="Providers" columns={COLUMNS} rows={providers} keyOf={({ id }) => id} />;
}

function Actions({ provider }: { provider: Keyed }) {
  const isShared = useMe().can("admin") && provider.key === "tenant";
  const slot = useSlotOf()(provider, isShared);
  const mayChange = isShared || provider.key === "own";
  const verb = mayChange ? "Replace" : "Add";
  return (
    <div className="settings-actions row">
      <Opens small label={`${verb} key`} aria-label={`${verb} key for ${provider.title}`}>
        {(close) => <KeyForm provider={provider} isShared={isShared} onClose={close} />}
      </Opens>
      {mayChange && (
        <Removal verb="Remove" what={`the key for ${provider.title}`} onConfirm={() => removeSecret(slot)}>
          {isShared ? "Everyone's" : "Your"} flows can no longer call {provider.title} with it. The key itself stays
          valid until you revoke it there.
        </Removal>
      )}
    </div>
  );
}

function KeyForm({ provider, isShared, onClose }: { provider: Keyed; isShared: boolean; onClose: () => void }) {
  const [key, setKey] = useState("");
  const [isTenantWide, setTenantWide] = useState(isShared);
  const slot = useSlotOf()(provider, isTenantWide);
  const save = () => storeSecret(slot, key.trim());
  return (
    <Confirm title={`Key for ${provider.title}`} verb="Save key" onConfirm={save} onClose={onClose}>
      <SecretField
        label="API key"
        help={`It is kept encrypted, as the secret ${slot.name}.`}
        autoFocus
        value={key}
        onChange={setKey}
      />
      <TenantWide isSelected={isTenantWide} onChange={setTenantWide} />
      {isTenantWide && provider.key === "own" && (
        <Notice>Your own runs keep to your own key, until you remove it.</Notice>
      )}
    </Confirm>
  );
}
