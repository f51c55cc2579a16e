import { useState } from "react";
import { TextField } from "../../ui";
import { Checks } from "../parts";

const ROLES = [
  { name: "viewer", about: "Reads their own things, and those shared with them" },
  { name: "approver", about: "Also answers the requests that wait for them" },
  { name: "runner", about: "Also starts runs, and sets their own secrets" },
  { name: "editor", about: "Also makes, changes and shares flows" },
  { name: "admin", about: "Also manages users, and reads the audit trail" },
];

const isBuiltIn = (role: string) => ROLES.some(({ name }) => name === role);

export function Roles({ value, onChange }: { value: string[]; onChange: (roles: string[]) => void }) {
  const [builtIn, own] = [value.filter(isBuiltIn), value.filter((role) => !isBuiltIn(role))];
  const [typed, setTyped] = useState(own.join(", "));
  const type = (text: string) => {
    setTyped(text);
    const names = text.split(",").map((name) => name.trim());
    onChange([...builtIn, ...names.filter((name) => name && !isBuiltIn(name))]);
  };
  return (
    <>
      <Checks label="Roles" options={ROLES} value={builtIn} onChange={(chosen) => onChange([...chosen, ...own])} />
      <TextField
        label="Roles of your own"
        help="Separated by commas. They permit nothing, but policies, shares and a tool's approvers can name them."
        value={typed}
        onChange={type}
        validate={(text) => (text.split(",").some((name) => isBuiltIn(name.trim())) ? "Tick that role above." : null)}
      />
    </>
  );
}
