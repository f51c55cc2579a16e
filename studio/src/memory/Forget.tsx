/** The questions that come before forgetting. */

import { api, http, type Schemas } from "../api/client";
import { Confirm, counted, Loaded, toast } from "../ui";
import { type Item, idOf, pathOf, refreshMemory } from "./items";
import { Version } from "./Version";

type Props = { item: Item; onClose: () => void };

const MOST_LISTED = 1000;

async function forget(body: Schemas["Forgetting"]): Promise<void> {
  const { removed = [], restored = [] } = (await http.POST("/memory/forget", { body })).data ?? {};
  await refreshMemory();
  const back = restored.length > 0 ? ` ${counted(restored.length, "item")} went back to an earlier version.` : "";
  toast(`Forgot ${counted(removed.length, "item")}.${back}`);
}

export function ForgetItem({ item, onClose }: Props) {
  const confirm = () => forget({ namespace: item.namespace, key: item.key });
  return (
    <Confirm title={`Forget ${pathOf(item)}?`} verb="Forget" isDanger onConfirm={confirm} onClose={onClose}>
      <Version item={item} />
      <p>It is removed for good, with all its versions. The threads that wrote or read it still hold its text.</p>
    </Confirm>
  );
}

/** For all that came from the run which wrote `item`. */
export function ForgetRun({ item, onClose }: Props) {
  const run = { run_id: item.provenance.run };
  const query = api.useQuery("get", "/memory", { params: { query: { ...run, limit: MOST_LISTED } } });
  return (
    <Confirm
      title="Forget all that this run wrote?"
      verb="Forget"
      isDanger
      onConfirm={() => forget(run)}
      onClose={onClose}
    >
      <p>Its versions of these items are removed for good, its sub-agents’ too. What it overwrote comes back.</p>
      <Loaded query={query} what="what it wrote">
        {(items) => (
          <ul className="memory-paths">
            {items.map((one) => (
              <li key={idOf(one)}>
                <code>{pathOf(one)}</code>
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Confirm>
  );
}
