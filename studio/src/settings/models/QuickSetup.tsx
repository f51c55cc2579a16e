import { type FormEvent, useState } from "react";
import { Form } from "react-aria-components";
import { attempt, Button, Select, TextField } from "../../ui";
import { SecretField } from "../parts";
import { TenantWide } from "../TenantWide";
import { storeSecret } from "../vault";
import { type Catalog, chooseModel, keyed, split, useSlotOf } from "./catalog";

/** One provider and its key, which is all that a first run needs. */
export function QuickSetup({ catalog }: { catalog: Catalog }) {
  const providers = keyed(catalog.providers);
  const [provider, setProvider] = useState(providers[0]);
  const [key, setKey] = useState("");
  const [name, setName] = useState("");
  const [isTenantWide, setTenantWide] = useState(false);
  const [isPending, setPending] = useState(false);
  const slotOf = useSlotOf();
  if (!provider) return null;

  const isDefault = split(catalog.default.model).provider === provider.id;
  const [usual] = provider.models;
  const save = async () => {
    await storeSecret(slotOf(provider, isTenantWide), key.trim());
    if (!isDefault) await chooseModel(usual ?? `${provider.id}:${name.trim()}`);
    setKey("");
  };
  const submit = async (event: FormEvent) => {
    event.preventDefault();
    setPending(true);
    await attempt(save, `Your flows now use ${provider.title}.`);
    setPending(false);
  };
  return (
    <Form className="stack" onSubmit={submit}>
      <div className="settings-line">
        <Select
          label="Provider"
          options={providers.map(({ id, title }) => ({ value: id, label: title }))}
          value={provider.id}
          onChange={(id) => setProvider(providers.find((one) => one.id === id))}
        />
        <SecretField label="API key" value={key} onChange={setKey} />
      </div>
      {!usual && !isDefault && (
        <TextField
          label="Model"
          help="By the name that it has at the provider."
          mono
          isRequired
          value={name}
          onChange={setName}
        />
      )}
      <div className="settings-foot row wrap">
        <Button type="submit" variant="primary" isPending={isPending}>
          Save key
        </Button>
        <TenantWide isSelected={isTenantWide} onChange={setTenantWide} />
      </div>
    </Form>
  );
}
