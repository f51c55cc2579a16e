import { useState } from "react";
import { api, http, refresh } from "../api/client";
import { Confirm, Loaded, Opens, TextField, visible } from "../ui";
import { Removal, Section, ShownOnce } from "./parts";

const ROUTE = "/webhooks/approvals";

async function remove(): Promise<void> {
  await http.DELETE(ROUTE);
  await refresh(ROUTE);
}

/** Where the tenant's new requests are announced. */
export function Webhook() {
  const query = api.useQuery("get", ROUTE);
  const [secret, setSecret] = useState<string>();
  return (
    <Section
      title="Approval webhook"
      about="It tells an address of each new request in your tenant. It carries no arguments, and cannot approve."
    >
      <Loaded query={query} what="the webhook">
        {({ url }) => (
          <div className="card row wrap">
            <p className="settings-about">{url ? <code>{visible(url)}</code> : "No address is set."}</p>
            <Opens small label={url ? "Change" : "Set an address"}>
              {(close) => <WebhookForm old={url ?? ""} onSecret={setSecret} onClose={close} />}
            </Opens>
            {url && (
              <Removal verb="Remove" what="the webhook" onConfirm={remove}>
                New requests are no longer announced there. They still wait under Approvals.
              </Removal>
            )}
          </div>
        )}
      </Loaded>
      {secret && (
        <ShownOnce title="The webhook's signing secret" value={secret} onClose={() => setSecret(undefined)}>
          Check each delivery with it, as Standard Webhooks describes. An earlier secret signs too, for a day.
        </ShownOnce>
      )}
    </Section>
  );
}

type FormProps = { old: string; onSecret: (secret?: string) => void; onClose: () => void };

function WebhookForm({ old, onSecret, onClose }: FormProps) {
  const [url, setUrl] = useState(old);
  const save = async () => {
    const { data } = await http.PUT(ROUTE, { body: { url } });
    await refresh(ROUTE);
    onSecret(data?.secret);
  };
  return (
    <Confirm title="Approval webhook" verb="Save webhook" onConfirm={save} onClose={onClose}>
      <TextField
        label="Address"
        help="A public address, or one on an internal host. Saving makes a new signing secret."
        type="url"
        mono
        autoFocus
        isRequired
        value={url}
        onChange={setUrl}
      />
    </Confirm>
  );
}
