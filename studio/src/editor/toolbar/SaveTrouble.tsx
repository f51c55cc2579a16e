import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { messageOf } from "../../api/client";
import { createCopy } from "../../home/library";
import { attempt, Button, Dialog, Loaded, Notice, When } from "../../ui";
import { discard, saveNow, saveOver, takeTheirs } from "../saving";
import { useEditor } from "../store";
import { useVersions } from "./history";
import { VersionDiff } from "./VersionDiff";

async function saveAsCopy(): Promise<void> {
  const { flow, stored } = useEditor.getState();
  await createCopy(flow, stored);
  discard(stored.flow_id);
}

/** Says why the flow is not saved, and offers the ways out. */
export function SaveTrouble() {
  const isConflict = useEditor((state) => state.saving === "conflict");
  const error = useEditor((state) => state.saveError);
  if (isConflict) return <Conflict />;
  if (!error) return null;
  const actions = (
    <>
      <Button small onPress={() => attempt(saveAsCopy)}>
        Save as a copy
      </Button>
      <Button small onPress={() => attempt(saveNow)}>
        Try again
      </Button>
    </>
  );
  return (
    <Notice tone="danger" action={actions}>
      Your changes are not saved. {error}
    </Notice>
  );
}

function Conflict() {
  const [isOpen, setOpen] = useState(true);
  const action = (
    <Button small onPress={() => setOpen(true)}>
      Choose what to keep
    </Button>
  );
  return (
    <>
      <Notice tone="danger" action={action}>
        This flow was saved elsewhere, so your changes are not being saved.
      </Notice>
      {isOpen && <ConflictDialog onClose={() => setOpen(false)} />}
    </>
  );
}

function ConflictDialog({ onClose }: { onClose: () => void }) {
  const { flow_id, version: base } = useEditor((state) => state.stored);
  const query = useVersions(flow_id);
  const theirs = query.data?.[0];
  const act = useMutation({ mutationFn: (work: () => Promise<void>) => work() });
  const choice = (work: () => Promise<void>) => ({ isPending: act.isPending, onPress: () => act.mutate(work) });
  const footer = (
    <div className="toolbar-choices row wrap">
      <Button {...choice(takeTheirs)}>Take theirs</Button>
      <Button {...choice(saveAsCopy)}>Save mine as a copy</Button>
      <Button variant="primary" isDisabled={!theirs} {...choice(() => saveOver(theirs?.version ?? base))}>
        Keep mine
      </Button>
    </div>
  );
  return (
    <Dialog title="This flow was saved elsewhere" wide footer={footer} onClose={onClose}>
      {act.error && <Notice tone="danger">{messageOf(act.error)}</Notice>}
      <Loaded query={query} what="what they changed">
        {() =>
          theirs && (
            <>
              <p>
                <strong>{theirs.by}</strong> saved version {theirs.version} <When time={theirs.created_at} />, while you
                were editing version {base}.
              </p>
              <p className="muted">
                Taking theirs drops your unsaved changes. Keeping yours makes a new version without their changes, which
                stay in the history. A copy keeps both.
              </p>
              <h3>What they changed</h3>
              <VersionDiff flowId={flow_id} version={theirs.version} since={base} />
            </>
          )
        }
      </Loaded>
    </Dialog>
  );
}
