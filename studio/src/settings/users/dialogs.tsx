/** What an admin can do to a user. */

import { useState } from "react";
import { http, ME, queries, refresh, type Schemas } from "../../api/client";
import { Confirm, counted, Notice, TextField, toast, visible } from "../../ui";
import { Roles } from "./Roles";

export type User = Schemas["UserAccount"];
export type Link = Schemas["SignInLink"];
export type UserDialogProps = { user: User; onClose: () => void; onLink: (link?: Link) => void };

const paramsOf = ({ user }: User) => ({ path: { user_id: user } });

export async function changeUser(user: User, body: Schemas["UserChange"]): Promise<void> {
  await http.PATCH("/users/{user_id}", { params: paramsOf(user), body });
  await Promise.all([refresh("/users"), queries.invalidateQueries({ queryKey: ME })]);
}

export function Add({ onClose }: { onClose: () => void }) {
  const [name, setName] = useState("");
  const [roles, setRoles] = useState(["runner"]);
  const add = async () => {
    await http.POST("/users", { body: { user: name.trim(), roles } });
    await refresh("/users");
    toast("Added. Make a sign-in link from their menu, and send it to them.");
  };
  return (
    <Confirm title="Add a user" verb="Add user" onConfirm={add} onClose={onClose}>
      <TextField label="Name" autoFocus isRequired autoComplete="off" value={name} onChange={setName} />
      <Roles value={roles} onChange={setRoles} />
    </Confirm>
  );
}

export function ChangeRoles({ user, onClose }: UserDialogProps) {
  const [roles, setRoles] = useState(user.roles);
  const save = () => changeUser(user, { roles });
  return (
    <Confirm title={`Roles of ${visible(user.user)}`} verb="Save roles" onConfirm={save} onClose={onClose}>
      <Roles value={roles} onChange={setRoles} />
      <p className="muted">A change holds from their next request, for their keys and queued runs too.</p>
    </Confirm>
  );
}

export function Caps({ user, onClose }: UserDialogProps) {
  const [cost, setCost] = useState(String(user.daily_cost ?? ""));
  const [tokens, setTokens] = useState(String(user.daily_tokens ?? ""));
  const capOf = (text: string) => (text ? Number(text) : null);
  const save = () => changeUser(user, { daily_cost: capOf(cost), daily_tokens: capOf(tokens) });
  return (
    <Confirm title={`Daily caps of ${visible(user.user)}`} verb="Save caps" onConfirm={save} onClose={onClose}>
      <p className="muted">Once either is reached, they can start no run until midnight UTC.</p>
      <TextField
        label="Cost, in US dollars"
        placeholder="The server's cap"
        inputMode="decimal"
        validate={(text) => (/^(\d*\.?\d+)?$/.test(text) ? null : "Give an amount, such as 2.50.")}
        value={cost}
        onChange={setCost}
      />
      <TextField
        label="Tokens"
        placeholder="The server's cap"
        inputMode="numeric"
        validate={(text) => (/^\d*$/.test(text) ? null : "Give a whole number, such as 500000.")}
        value={tokens}
        onChange={setTokens}
      />
    </Confirm>
  );
}

export function SignInLink({ user, onClose, onLink }: UserDialogProps) {
  const make = async () => {
    const { data } = await http.POST("/users/{user_id}/link", { params: paramsOf(user) });
    onLink(data);
  };
  return (
    <Confirm
      title={`Make a sign-in link for ${visible(user.user)}?`}
      verb="Make link"
      onConfirm={make}
      onClose={onClose}
    >
      <p>Whoever opens it is signed in as them. It ends any earlier link, and goes in the audit trail.</p>
    </Confirm>
  );
}

export function StopRuns({ user, onClose }: UserDialogProps) {
  const stop = async () => {
    const { data } = await http.POST("/users/{user_id}/stop", { params: paramsOf(user) });
    toast(`Cancelled ${counted(data?.cancelled ?? 0, "run")}.`);
  };
  return (
    <Confirm
      title={`Stop the runs of ${visible(user.user)}?`}
      verb="Stop runs"
      isDanger
      onConfirm={stop}
      onClose={onClose}
    >
      <p>
        Their runs are cancelled, and the approvals that those wait for are rejected. They can still start new ones.
      </p>
    </Confirm>
  );
}

export function Disable({ user, onClose }: UserDialogProps) {
  const disable = () => changeUser(user, { disabled: true });
  return (
    <Confirm title={`Disable ${visible(user.user)}?`} verb="Disable" isDanger onConfirm={disable} onClose={onClose}>
      <p>
        Their runs are stopped, their schedules are held back, and their logins and keys open nothing. Nothing is
        erased, and you can enable them again.
      </p>
    </Confirm>
  );
}

export function Remove({ user, onClose }: UserDialogProps) {
  const name = visible(user.user);
  const erase = async () => {
    await http.DELETE("/users/{user_id}", { params: paramsOf(user) });
    await refresh("/users", "/flows", "/projects");
  };
  return (
    <Confirm title={`Remove ${name}?`} verb="Erase user" isDanger onConfirm={erase} onClose={onClose}>
      <Notice tone="warning">This cannot be undone. To keep their things, disable them instead.</Notice>
      <div>
        <p>Their runs are cancelled, and these are erased:</p>
        <ul className="settings-list">
          <li>their account, logins, API keys and secrets</li>
          <li>their threads, with all that the audit trail had of them</li>
          <li>their memories, files and schedules</li>
          <li>their projects and flows, also those that others use</li>
        </ul>
        <p>All sharing with them ends. The audit trail keeps a record of the erasure.</p>
      </div>
      <TextField
        label={`Type ${name} to confirm`}
        autoComplete="off"
        isRequired
        validate={(typed) => (typed === name ? null : "That is not their name.")}
      />
    </Confirm>
  );
}
