import { ChevronDown, Plus } from "lucide-react";
import { type ComponentType, useState } from "react";
import { api } from "../../api/client";
import { useMe } from "../../shell/session";
import { attempt, Badge, Button, type Column, counted, dollars, Loaded, Menu, Opens, Table, visible } from "../../ui";
import { Badges, Section, ShownOnce } from "../parts";
import {
  Add,
  Caps,
  ChangeRoles,
  changeUser,
  Disable,
  type Link,
  Remove,
  SignInLink,
  StopRuns,
  type User,
  type UserDialogProps,
} from "./dialogs";

const COLUMNS: Column<User>[] = [
  { title: "User", cell: (user) => <Name user={user} /> },
  { title: "Roles", cell: ({ roles }) => <Badges names={roles} /> },
  { title: "Signs in", cell: wayIn },
  { title: "Daily caps", cell: (user) => capsOf(user) || <span className="muted">The server's</span> },
  { title: "Actions", hideTitle: true, cell: (user) => <Actions user={user} /> },
];

function wayIn({ source, has_password }: User): string {
  if (source === "local") return has_password ? "With a password" : "By link only";
  return source === "hook" ? "Through the application" : "With single sign-on";
}

function capsOf({ daily_cost, daily_tokens }: User): string {
  const caps = [daily_cost !== null && dollars(daily_cost), daily_tokens !== null && counted(daily_tokens, "token")];
  return caps.filter(Boolean).join(", ");
}

export function Users() {
  const query = api.useQuery("get", "/users");
  const add = (
    <Opens variant="primary" icon={Plus} label="Add a user">
      {(close) => <Add onClose={close} />}
    </Opens>
  );
  return (
    <Section title="Users" about="Everyone in your tenant. Each change goes in the audit trail." action={add}>
      <Loaded query={query} what="the users">
        {(users) => <Table label="Users" columns={COLUMNS} rows={users} keyOf={({ user }) => user} />}
      </Loaded>
    </Section>
  );
}

function Name({ user }: { user: User }) {
  return (
    <span className="row wrap">
      <span className="label">{visible(user.user)}</span>
      {user.user === useMe().user && <Badge tone="accent">You</Badge>}
      {user.disabled && <Badge tone="danger">Disabled</Badge>}
    </span>
  );
}

function Actions({ user }: { user: User }) {
  const isOther = user.user !== useMe().user;
  const [Open, setOpen] = useState<ComponentType<UserDialogProps>>();
  const [link, setLink] = useState<Link>();
  const opens = (dialog: ComponentType<UserDialogProps>) => () => setOpen(() => dialog);
  const enable = () => attempt(() => changeUser(user, { disabled: false }));
  return (
    <>
      <Menu
        choices={[
          { label: "Change roles", onAction: opens(ChangeRoles) },
          { label: "Set daily caps", onAction: opens(Caps) },
          !user.disabled && { label: "Make a sign-in link", onAction: opens(SignInLink) },
          !user.disabled && { label: "Stop their runs", onAction: opens(StopRuns) },
          user.disabled
            ? { label: "Enable", onAction: enable }
            : isOther && { label: "Disable", onAction: opens(Disable) },
          isOther && { label: "Remove", isDanger: true, onAction: opens(Remove) },
        ]}
      >
        <Button small aria-label={`Manage ${visible(user.user)}`}>
          Manage
          <ChevronDown aria-hidden size={14} />
        </Button>
      </Menu>
      {Open && <Open user={user} onClose={() => setOpen(undefined)} onLink={setLink} />}
      {link && (
        <ShownOnce
          title={`Sign-in link for ${visible(user.user)}`}
          value={link.link}
          onClose={() => setLink(undefined)}
        >
          It works once, within {counted(link.seconds / 60, "minute")}. They can then set a password in their settings.
        </ShownOnce>
      )}
    </>
  );
}
