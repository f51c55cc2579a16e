import { useState } from "react";
import { attempt, Button, Confirm, Notice, Opens, Select, TextField, visible } from "../../ui";
import { type Catalog, chooseModel, split } from "./catalog";

export function DefaultModel({ catalog }: { catalog: Catalog }) {
  const { model, chosen, problem } = catalog.default;
  return (
    <div className="settings-card card stack">
      <h3>Default model</h3>
      {model ? (
        <code className="settings-model">{visible(model)}</code>
      ) : (
        <Notice tone="warning">
          <p className="label">There is none yet. Add a provider's key below, or choose a model.</p>
          <p className="small">{problem}</p>
        </Notice>
      )}
      <p className="muted grow">
        The Assistant uses it in your runs, and so does each node that names no model.
        {model && ` ${chosen ? "You" : "The server"} chose it.`}
      </p>
      <div className="row wrap">
        <Opens label="Choose a model">{(close) => <ModelForm catalog={catalog} onClose={close} />}</Opens>
        {chosen && (
          <Button variant="quiet" onPress={() => attempt(() => chooseModel(null))}>
            Let the server choose
          </Button>
        )}
      </div>
    </div>
  );
}

function ModelForm({ catalog, onClose }: { catalog: Catalog; onClose: () => void }) {
  const usable = catalog.providers.filter(({ key, secret }) => key || !secret);
  const suggested = (id?: string) => ({
    provider: id ?? "",
    name: split(usable.find((one) => one.id === id)?.models[0]).name,
  });
  const current = split(catalog.default.model);
  const [model, setModel] = useState(
    usable.some(({ id }) => id === current.provider) ? current : suggested(usable[0]?.id),
  );
  const choose = () => chooseModel(`${model.provider}:${model.name.trim()}`);
  return (
    <Confirm title="Default model" verb="Use this model" onConfirm={choose} onClose={onClose}>
      <Select
        label="Provider"
        help="Those that have a key, or need none."
        options={usable.map(({ id, title }) => ({ value: id, label: title }))}
        value={model.provider}
        onChange={(id) => setModel(suggested(id))}
      />
      <TextField
        label="Model"
        help="Any of the provider's, by the name that it has there."
        mono
        isRequired
        value={model.name}
        onChange={(name) => setModel({ ...model, name })}
      />
    </Confirm>
  );
}
