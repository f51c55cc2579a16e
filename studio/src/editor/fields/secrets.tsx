/** A flow holds a secret's name. Its value goes from this form straight to the vault. */

import { KeyRound, Plus, X } from "lucide-react";
import { useState } from "react";
import { storeSecret } from "../../settings/vault";
import { useMe } from "../../shell/session";
import { asText, Confirm, Notice, TextField, visible } from "../../ui";
import type { FlowNode } from "../flow";
import type { NodeControl } from "./control";
import { Picker } from "./Picker";
import { useSecrets } from "./sources";

const NAME = /^[A-Za-z0-9_.-]{1,64}$/;

/** What a node's secret must have been stored for. It is `needs` that says why that is not known yet. */
export function scopeOf({ type, values }: FlowNode): { tool?: string; needs?: string } {
  if (type === "web_search") {
    const provider = asText(values?.provider ?? "default");
    return provider === "default" ? { needs: "Choose the provider first." } : { tool: provider };
  }
  if (type !== "api_request") return {};
  const url = URL.parse(asText(values?.url));
  if (url?.protocol === "https:") return { tool: url.host };
  return url?.protocol === "http:" ? { tool: url.origin } : { needs: "Type the whole URL in first." };
}

export function SecretChoice(control: NodeControl) {
  const { node, onChange } = control;
  const secrets = useSecrets();
  const canStore = useMe().can("secrets");
  const [newName, setNewName] = useState<string>();
  const chosen = asText(control.value);
  const scope = scopeOf(node);
  const usable = (secrets.data ?? []).filter(({ tool }) =>
    scope.needs ? tool : scope.tool ? tool === scope.tool : !tool || tool === node.id,
  );
  return (
    <>
      <Picker
        control={control}
        shown={chosen || "No secret"}
        isEmpty={!chosen}
        source={secrets}
        search="Find a secret by its name"
        options={usable.map(({ name, tool, tenant_wide }) => ({
          label: name,
          note: [tool && `for ${tool}`, tenant_wide && "everyone's"].filter(Boolean).join(", "),
          icon: KeyRound,
          isChosen: name === chosen,
          onAction: () => onChange(name),
        }))}
        more={(searched) => [
          canStore && { label: "Store a new secret…", icon: Plus, onAction: () => setNewName(searched) },
          !!chosen && { label: "Use no secret", icon: X, onAction: () => onChange(undefined) },
        ]}
      />
      {newName !== undefined && (
        <NewSecret {...scope} name={newName} onStored={onChange} onClose={() => setNewName(undefined)} />
      )}
    </>
  );
}

type NewSecretProps = ReturnType<typeof scopeOf> & {
  name: string;
  /** Without it, the name is one that the flow has already, and cannot be changed. */
  onStored?: (name: string) => void;
  onClose: () => void;
};

export function NewSecret({ tool, needs, onStored, onClose, ...given }: NewSecretProps) {
  const [name, setName] = useState(given.name);
  const [value, setValue] = useState("");
  const replaces = useSecrets().data?.some(
    (secret) => secret.name === name && secret.tool === (tool ?? null) && !secret.tenant_wide,
  );
  const store = async () => {
    if (needs) throw new Error(needs);
    await storeSecret({ name, tool, tenant_wide: false }, value);
    onStored?.(name);
  };
  return (
    <Confirm title="Store a secret" verb={replaces ? "Replace" : "Store"} onConfirm={store} onClose={onClose}>
      <p className="muted">The flow gets only its name. Whoever else runs the flow needs their own of that name.</p>
      {needs && <Notice tone="warning">This node's key is stored for the one place that it goes to. {needs}</Notice>}
      {tool && (
        <Notice>
          It is stored for <code>{visible(tool)}</code>, and nothing else gets it.
        </Notice>
      )}
      <TextField
        label="Name"
        isRequired
        mono
        autoComplete="off"
        autoFocus={!name}
        isReadOnly={!onStored}
        value={name}
        onChange={setName}
        validate={(typed) => (NAME.test(typed) ? null : "Use up to 64 letters, digits, dots, dashes and underscores.")}
        help={replaces && "You have a secret of this name. Its value will be replaced, for all your flows."}
      />
      <TextField
        label="Value"
        type="password"
        isRequired
        isDisabled={!!needs}
        autoComplete="off"
        autoFocus={!!given.name}
        value={value}
        onChange={setValue}
        help="It cannot be shown again."
      />
    </Confirm>
  );
}
