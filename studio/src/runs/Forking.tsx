/** Time travel: a new branch of a thread, from one of its steps. */

import { GitFork, RotateCw } from "lucide-react";
import { http, refresh, type Schemas } from "../api/client";
import { useEditedValues, ValueFields } from "../approvals/ValueFields";
import { Confirm, Notice, Opens, visible } from "../ui";
import { partsOf, withParts } from "./messages";
import { contentOf, type Step, type Thread } from "./steps";

type Props = { thread: Thread; step: Step; isAlone: boolean };
type DialogProps = Props & { onClose: () => void };

async function fork(thread: Thread, body: Schemas["Fork"]): Promise<void> {
  await http.POST("/threads/{thread_id}/fork", { params: { path: { thread_id: thread.id } }, body });
  thread.onForked();
  await refresh("/threads/{thread_id}/steps", "/approvals", "/approvals/{request_id}");
}

const CONSEQUENCES = (
  <Notice>
    The thread goes on in a new branch, and this run stays as it is. Nothing is undone, and what waits now is rejected.
    Actions in the branch happen anew, and those that need approval ask again.
  </Notice>
);

export function Forking({ thread, step, isAlone }: Props) {
  const hasValues = step.checkpoint_id && step.changes.length > 0 && !(thread.isFlow && step.node === "__start__");
  const isWhole = step.changes.every(({ value }) => !value.is_cut);
  return (
    <>
      <div className="row wrap">
        {hasValues && (
          <Opens small icon={GitFork} label="Edit and fork" isDisabled={thread.isBusy || !isWhole}>
            {(close) => <EditDialog thread={thread} step={step} isAlone={isAlone} onClose={close} />}
          </Opens>
        )}
        <Opens small icon={RotateCw} label="Run again from here" isDisabled={thread.isBusy}>
          {(close) => (
            <Confirm
              title={`Run again from ${visible(thread.nameOf(step.node))}`}
              verb="Fork and run"
              onClose={close}
              onConfirm={() => fork(thread, { checkpoint_id: step.parent_checkpoint_id })}
            >
              {CONSEQUENCES}
            </Confirm>
          )}
        </Opens>
      </div>
      {hasValues && !isWhole && <p className="muted small">Its values are too long to edit here.</p>}
    </>
  );
}

function EditDialog({ thread, step, isAlone, onClose }: DialogProps) {
  const written = Object.fromEntries(step.changes.map(({ key, value }) => [key, contentOf(value)]));
  const draft = useEditedValues(partsOf(written));
  const name = visible(thread.nameOf(step.node));
  const confirm = () => {
    const values = withParts(written, draft.changed);
    // A graph's values pass its reducers, so they take the step's place rather than follow it.
    return thread.isFlow
      ? fork(thread, { checkpoint_id: step.checkpoint_id ?? "", node: step.node, outputs: values })
      : fork(thread, { checkpoint_id: step.parent_checkpoint_id, as_node: step.node, task_id: step.task_id, values });
  };
  return (
    <Confirm title={`Edit and fork at ${name}`} verb="Fork and run" onClose={onClose} onConfirm={confirm}>
      <p>The run goes on as if {name} had given these values.</p>
      <ValueFields draft={draft} />
      {!isAlone && !thread.isFlow && (
        <Notice>
          Other steps ran beside this one. Those that finished keep their results, and the rest run again.
        </Notice>
      )}
      {CONSEQUENCES}
    </Confirm>
  );
}
