import { LogOut } from "lucide-react";
import { useState } from "react";
import { api, http, refresh, type Schemas } from "../api/client";
import { mayLeave, startAfresh } from "../shell/leaving";
import { signOut, useMe } from "../shell/session";
import { toggleTheme, useTheme } from "../shell/theme";
import {
  attempt,
  Badge,
  Button,
  type Column,
  Confirm,
  Facts,
  Loaded,
  Notice,
  Opens,
  Switch,
  Table,
  TextField,
  visible,
  When,
} from "../ui";
import { Badges, Removal, Section } from "./parts";

const SHORTEST_PASSWORD = 12;
const WAYS: Record<string, string> = { link: "A link", password: "Your password", sso: "Single sign-on" };

const COLUMNS: Column<Schemas["Login"]>[] = [
  { title: "Signed in", cell: (login) => <When time={login.created_at} /> },
  { title: "With", cell: ({ how }) => WAYS[how] ?? how },
  { title: "Ends", cell: (login) => <When time={login.expires_at} /> },
  {
    title: "Actions",
    hideTitle: true,
    cell: ({ id, is_this_one }) =>
      is_this_one ? (
        <Badge tone="good">This browser</Badge>
      ) : (
        <Removal verb="Revoke" what="this login" onConfirm={() => revoke(id)}>
          That browser is signed out at its next request.
        </Removal>
      ),
  },
];

async function revoke(id: string): Promise<void> {
  await http.DELETE("/auth/logins/{login_id}", { params: { path: { login_id: id } } });
  await refresh("/auth/logins");
}

export function Account() {
  const me = useMe();
  const logins = api.useQuery("get", "/auth/logins");
  const leave = (
    <Button icon={LogOut} onPress={() => attempt(signOut)}>
      Sign out
    </Button>
  );
  return (
    <>
      <Section title="Your account" action={leave}>
        <div className="card stack">
          <Facts
            facts={{
              User: visible(me.user),
              Tenant: visible(me.tenant),
              Roles: <Badges names={me.roles} />,
              Permissions: <Badges names={me.permissions} />,
            }}
          />
          <Switch isSelected={useTheme() === "dark"} onChange={toggleTheme}>
            Dark theme
          </Switch>
        </div>
      </Section>
      <Password />
      <Section title="Logins" about="The browsers in which you are signed in. Revoke any that you do not know.">
        <Loaded query={logins} what="your logins">
          {(rows) => <Table label="Logins" columns={COLUMNS} rows={rows} keyOf={({ id }) => id} />}
        </Loaded>
      </Section>
    </>
  );
}

function Password() {
  const me = useMe();
  const users = api.useQuery("get", "/users", {}, { enabled: me.can("admin") });
  const hasNone = users.data?.find(({ user }) => user === me.user)?.has_password === false;
  const change = (
    <Opens variant={hasNone ? "primary" : undefined} label="Set a password">
      {(close) => <PasswordForm hasNone={hasNone} onClose={close} />}
    </Opens>
  );
  return (
    <Section title="Password" about="With a password you can sign in without a link." action={change}>
      {hasNone && (
        <Notice tone="warning">
          You have no password yet. Set one before this login ends, or you will need a new sign-in link.
        </Notice>
      )}
    </Section>
  );
}

function PasswordForm({ hasNone, onClose }: { hasNone: boolean; onClose: () => void }) {
  const me = useMe();
  const [old, setOld] = useState("");
  const [chosen, setChosen] = useState("");
  const save = async () => {
    if (!(await mayLeave())) return;
    await http.PUT("/auth/password", { body: { old, new: chosen } });
    startAfresh();
  };
  return (
    <Confirm title="Set a password" verb="Save password" onConfirm={save} onClose={onClose}>
      <input hidden readOnly autoComplete="username" value={me.user} />
      {!hasNone && (
        <TextField
          label="Current password"
          help="Not needed if you have none, or followed a sign-in link in the last 15 minutes."
          type="password"
          autoComplete="current-password"
          value={old}
          onChange={setOld}
        />
      )}
      <TextField
        label="New password"
        help={`At least ${SHORTEST_PASSWORD} characters.`}
        type="password"
        autoComplete="new-password"
        isRequired
        minLength={SHORTEST_PASSWORD}
        value={chosen}
        onChange={setChosen}
      />
      <TextField
        label="Repeat it"
        type="password"
        autoComplete="new-password"
        isRequired
        validate={(again) => (again === chosen ? null : "The two passwords differ.")}
      />
      <p className="muted">
        All your logins end, this one too. Sign in again as <code>{visible(me.user)}</code>, in the tenant{" "}
        <code>{visible(me.tenant)}</code>.
      </p>
    </Confirm>
  );
}
