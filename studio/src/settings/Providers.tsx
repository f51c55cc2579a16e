import { api } from "../api/client";
import { useMe } from "../shell/session";
import { Loaded, Notice } from "../ui";
import { type Catalog, keyed } from "./models/catalog";
import { DefaultModel } from "./models/DefaultModel";
import { LocalModel } from "./models/LocalModel";
import { OwnServer } from "./models/OwnServer";
import { ProviderKeys } from "./models/ProviderKeys";
import { QuickSetup } from "./models/QuickSetup";
import { Section } from "./parts";

/** Where models come from. With `compact`, only what a first run needs. */
export function Providers({ compact }: { compact?: boolean }) {
  const query = api.useQuery("get", "/providers");
  if (!useMe().can("secrets"))
    return <Notice>Your role cannot set up a model. Ask an admin to make you a runner.</Notice>;
  const View = compact ? Compact : Whole;
  return (
    <Loaded query={query} what="the providers">
      {(catalog) => <View catalog={catalog} />}
    </Loaded>
  );
}

function Compact({ catalog }: { catalog: Catalog }) {
  return (
    <div className="settings-columns roomy">
      <QuickSetup catalog={catalog} />
      <div className="settings-card stack">
        <p className="label">Or use the local model</p>
        <LocalModel catalog={catalog} />
      </div>
    </div>
  );
}

function Whole({ catalog }: { catalog: Catalog }) {
  return (
    <>
      <Section title="Models" about="Set these up once. No flow holds a key, so sharing one gives none away.">
        <div className="settings-columns">
          <DefaultModel catalog={catalog} />
          <div className="settings-card card stack">
            <h3>Local model</h3>
            <LocalModel catalog={catalog} />
          </div>
        </div>
      </Section>
      <Section
        title="Providers' keys"
        about="A run uses your key, or else the tenant's, or else the one in the server's environment."
      >
        <ProviderKeys providers={keyed(catalog.providers)} />
        <OwnServer />
      </Section>
    </>
  );
}
