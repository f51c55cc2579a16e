import { useMutation } from "@tanstack/react-query";
import { Eye, RotateCcw } from "lucide-react";
import { useState } from "react";
import { ListBox, ListBoxItem } from "react-aria-components";
import { messageOf } from "../../api/client";
import { Badge, Button, Dialog, Loaded, Notice, When } from "../../ui";
import { useEditor } from "../store";
import { restoreVersion, showVersion, useVersions } from "./history";
import { VersionDiff } from "./VersionDiff";

export function VersionsDialog({ onClose }: { onClose: () => void }) {
  const { flow_id, version: current } = useEditor((state) => state.stored);
  const canEdit = useEditor((state) => state.canEdit);
  const query = useVersions(flow_id);
  const [picked, setPicked] = useState<number>();
  const chosen = picked ?? current;
  const act = useMutation({ mutationFn: (work: typeof showVersion) => work(chosen), onSuccess: onClose });
  const button = { isDisabled: chosen === current, isPending: act.isPending };
  const footer = (
    <>
      <Button icon={Eye} {...button} onPress={() => act.mutate(showVersion)}>
        Show on the canvas
      </Button>
      {canEdit && (
        <Button variant="primary" icon={RotateCcw} {...button} onPress={() => act.mutate(restoreVersion)}>
          Restore
        </Button>
      )}
    </>
  );
  return (
    <Dialog title="Versions" wide footer={footer} onClose={onClose}>
      <p className="muted">Each save is a version, and the last 200 are kept. Restoring one saves it as a new one.</p>
      {act.error && <Notice tone="danger">{messageOf(act.error)}</Notice>}
      <Loaded query={query} what="the versions">
        {(versions) => {
          const before = versions.find(({ version }) => version < chosen)?.version;
          return (
            <div className="toolbar-versions">
              <ListBox
                aria-label="Versions"
                selectionMode="single"
                selectionBehavior="replace"
                disallowEmptySelection
                escapeKeyBehavior="none"
                selectedKeys={[chosen]}
                onSelectionChange={([key]) => setPicked(Number(key))}
              >
                {versions.map(({ version, by, note, created_at }) => (
                  <ListBoxItem key={version} id={version} textValue={String(version)} className="toolbar-version">
                    <p className="row">
                      <strong>Version {version}</strong>
                      {version === current && <Badge tone="good">Current</Badge>}
                    </p>
                    <p className="muted small">
                      {by}, <When time={created_at} />
                    </p>
                    {note && <p className="small">{note}</p>}
                  </ListBoxItem>
                ))}
              </ListBox>
              {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, also by keyboard */}
              <section className="stack" aria-label="What changed" tabIndex={0}>
                <h3>What changed in version {chosen}</h3>
                {before || chosen === 1 ? (
                  <VersionDiff flowId={flow_id} version={chosen} since={before} />
                ) : (
                  <p className="muted">The versions before it are no longer kept. Show it on the canvas instead.</p>
                )}
              </section>
            </div>
          );
        }}
      </Loaded>
    </Dialog>
  );
}
