import { Pencil } from "lucide-react";
import type { Schemas } from "../../api/client";
import { asText, visible } from "../../ui";
import type { Control } from "./control";
import { Picker } from "./Picker";
import { useProviders } from "./sources";

/** Those that would work come first. */
function suggestionsIn({ providers, local }: Schemas["Providers"]) {
  const remote = providers.flatMap(({ models, secret, key }) =>
    models.map((name) => ({ name, lacks: secret && !key ? "needs a key" : undefined })),
  );
  const near = [local.model, ...local.others].map((name) => ({
    name,
    lacks: local.is_installed ? undefined : "not installed",
  }));
  return [...remote, ...near].sort((one, other) => +!!one.lacks - +!!other.lacks);
}

export function ModelChoice(control: Control) {
  const providers = useProviders();
  const chosen = asText(control.value);
  const usual = providers.data ? `Default (${providers.data.default.model ?? "none yet"})` : "Default";
  const suggested = providers.data ? suggestionsIn(providers.data) : [];
  const option = (name: string) => ({ isChosen: name === chosen, onAction: () => control.onChange(name) });
  return (
    <Picker
      control={control}
      shown={visible(chosen) || usual}
      source={providers}
      search="Find a model, or type provider:name"
      options={[
        { label: usual, ...option("") },
        ...suggested.map(({ name, lacks }) => ({ label: name, note: lacks, ...option(name) })),
      ]}
      more={(typed) => [
        !!typed &&
          !suggested.some(({ name }) => name === typed) && { label: `Use “${typed}”`, icon: Pencil, ...option(typed) },
      ]}
    />
  );
}
