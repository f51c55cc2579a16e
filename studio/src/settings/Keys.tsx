import { Plus } from "lucide-react";
import { useState } from "react";
import { api, http, refresh, type Schemas } from "../api/client";
import { useMe } from "../shell/session";
import { type Column, Confirm, Loaded, Notice, Opens, Select, Table, TextField, visible, When } from "../ui";
import { Badges, Checks, None, Removal, Section, ShownOnce } from "./parts";

type Key = Schemas["Key"];
type Scope = Key["scopes"][number];

const SCOPES: { name: Scope; about: string }[] = [
  { name: "read", about: "Read your things, and those shared with you" },
  { name: "run", about: "Start and stop runs" },
  { name: "approve", about: "Answer the requests that wait for you" },
  { name: "secrets", about: "Set your secrets" },
  { name: "edit", about: "Make, change and share flows" },
  { name: "audit", about: "Read the tenant's audit trail" },
  { name: "admin", about: "Manage users, and stop their runs" },
  { name: "metrics", about: "Read the server's metrics" },
];
const LIFETIMES = ["7", "30", "90", "365"].map((days) => ({ value: days, label: `${days} days` }));

const COLUMNS: Column<Key>[] = [
  { title: "Name", cell: ({ name }) => (name ? visible(name) : <span className="muted">Unnamed</span>) },
  { title: "Id", cell: ({ id }) => <code>{id}</code> },
  { title: "Scopes", cell: ({ scopes }) => <Badges names={scopes} /> },
  { title: "Created", cell: (key) => <When time={key.created_at} /> },
  { title: "Expires", cell: (key) => <When time={key.expires_at} /> },
  {
    title: "Actions",
    hideTitle: true,
    cell: ({ id, name }) => (
      <Removal verb="Revoke" what={visible(name || id)} onConfirm={() => revoke(id)}>
        The key opens nothing from its next request. Runs and schedules that it started go on.
      </Removal>
    ),
  },
];

async function revoke(id: string): Promise<void> {
  await http.DELETE("/keys/{key_id}", { params: { path: { key_id: id } } });
  await refresh("/keys");
}

export function Keys() {
  const query = api.useQuery("get", "/keys");
  const [created, setCreated] = useState<string>();
  const create = (
    <Opens variant="primary" icon={Plus} label="Create a key">
      {(close) => <KeyForm onCreated={setCreated} onClose={close} />}
    </Opens>
  );
  return (
    <Section
      title="API keys"
      about="A program calls this server with a key. It acts as you, as far as the key's scopes allow."
      action={create}
    >
      <Loaded query={query} what="your keys">
        {(keys) =>
          keys.length ? (
            <Table label="API keys" columns={COLUMNS} rows={keys} keyOf={({ id }) => id} />
          ) : (
            <None>You have no keys. Create one to run a flow from a program.</None>
          )
        }
      </Loaded>
      {created && (
        <ShownOnce title="Your new key" value={created} onClose={() => setCreated(undefined)}>
          Send it in the header <code>X-Api-Key</code>. The server keeps only its hash.
        </ShownOnce>
      )}
    </Section>
  );
}

function KeyForm({ onCreated, onClose }: { onCreated: (key?: string) => void; onClose: () => void }) {
  const { can } = useMe();
  const [name, setName] = useState("");
  const [scopes, setScopes] = useState((["read", "run"] as Scope[]).filter(can));
  const [days, setDays] = useState("90");
  const create = async () => {
    if (!scopes.length) throw new Error("A key with no scope could do nothing. Choose at least one.");
    const { data } = await http.POST("/keys", { body: { name: name.trim(), scopes, days: Number(days) } });
    await refresh("/keys");
    onCreated(data?.key);
  };
  return (
    <Confirm title="Create a key" verb="Create key" onConfirm={create} onClose={onClose}>
      <TextField label="Name" placeholder="What will use it" autoFocus value={name} onChange={setName} />
      <Checks label="Scopes" options={SCOPES.filter((one) => can(one.name))} value={scopes} onChange={setScopes} />
      {scopes.includes("approve") && (
        <Notice tone="warning">
          This key can approve actions in your name. Never give it to a program that a model steers: a hijacked model
          could approve its own calls.
        </Notice>
      )}
      <Select label="Expires after" options={LIFETIMES} value={days} onChange={setDays} />
    </Confirm>
  );
}
