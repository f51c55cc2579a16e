import { useState } from "react";
import { attempt, Button, Form, Select, TextField } from "../../ui";
import { SecretField } from "../parts";
import { TenantWide } from "../TenantWide";
import { storeSecret } from "../vault";
import { type Catalog, chooseModel, keyed, split, useSlotOf } from "./catalog";
import { OwnServer } from "./OwnServer";

/** One provider, with its key if it takes one, which is all that a first run needs. */
export function QuickSetup({ catalog }: { catalog: Catalog }) {
  const providers = [...keyed(catalog.providers), ...catalog.providers.filter(({ secret }) => !secret)];
  const [provider, setProvider] = useState(providers[0]);
  const [key, setKey] = useState("");
  const [name, setName] = useState("");
  const [isTenantWide, setTenantWide] = useState(false);
  const [isPending, setPending] = useState(false);
  const slotOf = useSlotOf();
  if (!provider) return null;

  const { id, title, secret } = provider;
  const isDefault = !!secret && split(catalog.default.model).provider === id;
  const [usual] = provider.models;
  const save = async () => {
    if (secret) await storeSecret(slotOf({ ...provider, secret }, isTenantWide), key.trim());
    if (!isDefault) await chooseModel(usual ?? `${id}:${name.trim()}`);
    setKey("");
  };
  const submit = async () => {
    setPending(true);
    await attempt(save, `Your flows now use ${title}.`);
    setPending(false);
  };
  return (
    <Form onSubmit={submit}>
      <div className="settings-line">
        <Select
          label="Provider"
          options={providers.map((one) => ({ value: one.id, label: one.title }))}
          value={id}
          onChange={(chosen) => setProvider(providers.find((one) => one.id === chosen))}
        />
        {secret && <SecretField label="API key" value={key} onChange={setKey} />}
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
          {secret ? "Save key" : "Use this model"}
        </Button>
        {secret && <TenantWide isSelected={isTenantWide} onChange={setTenantWide} />}
      </div>
      <OwnServer />
    </Form>
  );
}
