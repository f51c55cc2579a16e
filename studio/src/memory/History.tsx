import { Undo2 } from "lucide-react";
import { useState } from "react";
import { api, http } from "../api/client";
import { useMe } from "../shell/session";
import { Badge, Button, Confirm, Dialog, Loaded, toast } from "../ui";
import { dotted, type Item, pathOf, refreshMemory } from "./items";
import { Version } from "./Version";

export function History({ item, onClose }: { item: Item; onClose: () => void }) {
  const { namespace, key } = item;
  const query = api.useQuery("get", "/memory/history", { params: { query: { namespace: dotted(namespace), key } } });
  const mayChange = useMe().can("run");
  const [to, setTo] = useState<number>();
  const rollBack = async () => {
    await http.POST("/memory/rollback", { body: { namespace, key, to } });
    await refreshMemory();
    toast(`Rolled back to version ${to}.`);
  };
  return (
    <Dialog title={`History of ${pathOf(item)}`} wide onClose={onClose}>
      <Loaded query={query} what="the history">
        {(versions) => (
          <ol className="bare memory-list memory-versions">
            {versions.map((one, index) => (
              <li key={one.provenance.version} className="memory-item">
                <div className="row">
                  <h3 className="grow">Version {one.provenance.version}</h3>
                  {index === 0 && <Badge tone="accent">Current</Badge>}
                  {index > 0 && mayChange && (
                    <Button small icon={Undo2} onPress={() => setTo(one.provenance.version)}>
                      Roll back to version {one.provenance.version}
                    </Button>
                  )}
                </div>
                <Version item={one} />
              </li>
            ))}
          </ol>
        )}
      </Loaded>
      {to !== undefined && (
        <Confirm
          title={`Roll back to version ${to}?`}
          verb="Roll back"
          isDanger
          onConfirm={rollBack}
          onClose={() => setTo(undefined)}
        >
          <p>It comes back with its own labels and expiry. The later versions are removed for good.</p>
        </Confirm>
      )}
    </Dialog>
  );
}
