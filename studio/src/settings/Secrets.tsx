import { Plus } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { useMe } from "../shell/session";
import { Badge, type Column, Confirm, Loaded, Notice, Opens, Switch, Table, TextField, visible, When } from "../ui";
import { None, Removal, SecretField, Section } from "./parts";
import { TenantWide } from "./TenantWide";
import { removeSecret, type Slot, storeSecret } from "./vault";

type Secret = Schemas["StoredSecret"];

const keyOf = ({ name, tool, tenant_wide }: Slot) => JSON.stringify([name, tool ?? null, tenant_wide]);

const COLUMNS: Column<Secret>[] = [
  { title: "Name", cell: ({ name }) => <code>{visible(name)}</code> },
  { title: "Given to", cell: ({ tool }) => (tool ? <code>{visible(tool)}</code> : "Any tool that names it") },
  {
    title: "Whose",
    cell: (one) => (one.tenant_wide ? <Badge tone="accent">The tenant's</Badge> : <Badge>Yours</Badge>),
  },
  { title: "Set", cell: (one) => <When time={one.updated_at} /> },
  { title: "Actions", hideTitle: true, cell: (secret) => <Actions secret={secret} /> },
];

export function Secrets() {
  const query = api.useQuery("get", "/secrets");
  const add = (
    <Opens variant="primary" icon={Plus} label="Add a secret">
      {(close) => <SecretForm taken={query.data ?? []} onClose={close} />}
    </Opens>
  );
  return (
    <Section
      title="Secrets"
      about="A tool gets its secret as it runs. The model never sees it, and nobody can read it back. Yours come before the tenant's."
      action={add}
    >
      <Loaded query={query} what="the secrets">
        {(secrets) =>
          secrets.length ? (
            <Table label="Secrets" columns={COLUMNS} rows={secrets} keyOf={keyOf} />
          ) : (
            <None>There are no secrets yet. Add one, and then give its name to the node or tool that needs it.</None>
          )
        }
      </Loaded>
    </Section>
  );
}

function Actions({ secret }: { secret: Secret }) {
  const name = visible(secret.name);
  if (!useMe().can("admin") && secret.tenant_wide) return <span className="muted small">An admin can change it</span>;
  return (
    <div className="settings-actions row">
      <Opens small label="Replace" aria-label={`Replace ${name}`}>
        {(close) => <SecretForm old={secret} taken={[]} onClose={close} />}
      </Opens>
      <Removal verb="Remove" what={name} onConfirm={() => removeSecret(secret)}>
        Its value is destroyed, and {secret.tenant_wide ? "nobody's runs get" : "your runs no longer get"} it.
      </Removal>
    </div>
  );
}

function SecretForm({ old, taken, onClose }: { old?: Slot; taken: Slot[]; onClose: () => void }) {
  const [slot, setSlot] = useState<Slot>(old ?? { name: "", tenant_wide: false });
  const [value, setValue] = useState("");
  const [hasLines, setHasLines] = useState(false);
  const box = { label: "Value", value, onChange: setValue };
  return (
    <Confirm
      title={old ? `Replace ${visible(old.name)}` : "Add a secret"}
      verb="Save secret"
      onConfirm={() => storeSecret(slot, value)}
      onClose={onClose}
    >
      {!old && (
        <TextField
          label="Name"
          mono
          autoFocus
          isRequired
          autoComplete="off"
          value={slot.name}
          onChange={(name) => setSlot({ ...slot, name: name.trim() })}
        />
      )}
      <SecretField {...box} autoFocus={!!old} rows={hasLines ? 5 : undefined} />
      <Switch isSelected={hasLines} onChange={setHasLines}>
        It has several lines (shown as you type)
      </Switch>
      {!old && (
        <>
          <TextField
            label="Only for the tool"
            help="Left empty, any tool that names the secret gets it."
            mono
            value={slot.tool ?? ""}
            onChange={(tool) => setSlot({ ...slot, tool: tool.trim() || null })}
          />
          <TenantWide isSelected={slot.tenant_wide} onChange={(tenant_wide) => setSlot({ ...slot, tenant_wide })} />
        </>
      )}
      {taken.some((one) => keyOf(one) === keyOf(slot)) && (
        <Notice tone="warning">There is such a secret already. Saving replaces its value.</Notice>
      )}
    </Confirm>
  );
}
