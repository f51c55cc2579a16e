import { Check, Cpu } from "lucide-react";
import { attempt, Badge, Button, Exact, visible } from "../../ui";
import { type Catalog, chooseModel, split } from "./catalog";

/** The model that needs no key: what it downloads, and what it takes to have it. */
export function LocalModel({ catalog }: { catalog: Catalog }) {
  const { model, others, is_installed } = catalog.local;
  return (
    <>
      <p className="muted grow">
        It needs no key, and no prompt leaves the server. Its first run downloads {split(model).name} from Hugging Face,
        about 3.4 GB. It is small: enough for chat and single tool calls.
      </p>
      {is_installed ? (
        <div className="row wrap">
          <Use model={model} label="the local model" catalog={catalog} />
          {others.map((other) => (
            <Use key={other} model={other} label={visible(split(other).name)} catalog={catalog} />
          ))}
        </div>
      ) : (
        <div className="field">
          <p className="small">First install this on the server, and restart it:</p>
          <Exact value="pip install 'lockgate[local]'" copy="Copy the install command" />
        </div>
      )}
    </>
  );
}

function Use({ model, label, catalog }: { model: string; label: string; catalog: Catalog }) {
  return catalog.default.model === model ? (
    <Badge tone="good" icon={Check}>
      Using {label}
    </Badge>
  ) : (
    <Button icon={Cpu} onPress={() => attempt(() => chooseModel(model))}>
      Use {label}
    </Button>
  );
}
