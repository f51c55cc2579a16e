import { useQuery } from "@tanstack/react-query";
import { Plus, X } from "lucide-react";
import { useState } from "react";
import { http, type Schemas } from "../api/client";
import { Button, Confirm, Dialog, IconButton, Loaded, Notice, Select, TextField } from "../ui";
import type { FlowSummary, Project } from "./library";
import "./dialogs.css";

type Share = Schemas["Share"];
type Row = { key: number; kind: string; name: string; level: Share["level"] };
type Props = { of: FlowSummary | Project; onClose: () => void };

const KINDS = [
  { value: "user", label: "User" },
  { value: "role", label: "Role" },
];
const LEVELS = [
  { value: "view", label: "Can view" },
  { value: "run", label: "Can run" },
  { value: "edit", label: "Can edit" },
] as const;

function sharesOf(of: Props["of"]) {
  if ("flow_id" in of) {
    const params = { path: { flow_id: of.flow_id } };
    return {
      id: of.flow_id,
      about: "Those who have its project keep their access too.",
      get: () => http.GET("/flows/{flow_id}/shares", { params }),
      put: (shares: Share[]) => http.PUT("/flows/{flow_id}/shares", { params, body: { shares } }),
    };
  }
  const params = { path: { project_id: of.project_id } };
  return {
    id: of.project_id,
    about: "They get every flow in the project.",
    get: () => http.GET("/projects/{project_id}/shares", { params }),
    put: (shares: Share[]) => http.PUT("/projects/{project_id}/shares", { params, body: { shares } }),
  };
}

/** With whom a flow or a project is shared. It is for the owner. */
export function ShareDialog({ of, onClose }: Props) {
  const { id, get } = sharesOf(of);
  const query = useQuery({ queryKey: ["shares", id], queryFn: async () => (await get()).data, gcTime: 0 });
  if (query.data) return <ShareForm of={of} shares={query.data.shares} onClose={onClose} />;
  return (
    <Dialog title={`Share “${of.name}”`} onClose={onClose}>
      <Loaded query={query} what="who has it">
        {() => null}
      </Loaded>
    </Dialog>
  );
}

let count = 0;

function rowOf({ audience, level }: Share = { audience: "user:", level: "run" }): Row {
  const colon = audience.indexOf(":");
  return { key: count++, kind: audience.slice(0, colon), name: audience.slice(colon + 1), level };
}

function ShareForm({ of, shares, onClose }: Props & { shares: Share[] }) {
  const { about, put } = sharesOf(of);
  const [rows, setRows] = useState(() => (shares.length ? shares.map((share) => rowOf(share)) : [rowOf()]));
  const named = rows.filter(({ name }) => name.trim());
  const save = () => put(named.map(({ kind, name, level }) => ({ audience: `${kind}:${name.trim()}`, level })));
  return (
    <Confirm title={`Share “${of.name}”`} verb="Save" onConfirm={save} onClose={onClose}>
      <p className="muted">Name users or roles of your tenant. {about} Their runs are their own.</p>
      {rows.map((row) => {
        const set = (part: Partial<Row>) => setRows(rows.map((each) => (each === row ? { ...row, ...part } : each)));
        return (
          <div key={row.key} className="home-share">
            <Select label="Kind" hideLabel options={KINDS} value={row.kind} onChange={(kind) => set({ kind })} />
            <TextField label="Name" hideLabel placeholder="Name" value={row.name} onChange={(name) => set({ name })} />
            <Select label="Level" hideLabel options={LEVELS} value={row.level} onChange={(level) => set({ level })} />
            <IconButton
              label={`Remove ${row.name}`}
              icon={X}
              onPress={() => setRows(rows.filter((each) => each !== row))}
            />
          </div>
        );
      })}
      <div>
        <Button small icon={Plus} onPress={() => setRows([...rows, rowOf()])}>
          Add a user or role
        </Button>
      </div>
      {named.some(({ level }) => level === "edit") && (
        <Notice tone="warning">
          Whoever runs a flow trusts its editors: a run uses its caller's secrets and memories, yours too.
        </Notice>
      )}
    </Confirm>
  );
}
