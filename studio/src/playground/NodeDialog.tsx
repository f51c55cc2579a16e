import type { UseMutationResult } from "@tanstack/react-query";
import { Play, Square } from "lucide-react";
import { useEffect } from "react";
import { messageOf } from "../api/client";
import { useEditor } from "../editor/store";
import { asText, attempt, Button, Dialog, Form, Loaded, Notice, TextField } from "../ui";
import { useActivity, useLatestThread } from "./activity";
import { phaseOf, stop, type Turn } from "./conversation";
import { useUnsent } from "./drafts";
import { useNode, useTitle } from "./nodes";
import { Outputs } from "./Outputs";
import { PayloadField } from "./Payload";
import type { State } from "./protocol";
import { Request } from "./Request";
import { Standing } from "./Standing";
import { Totals } from "./Totals";
import { inputsOf, type Sample } from "./trials";
import "./playground.css";

type Trial = UseMutationResult<unknown, Error, Sample | undefined>;

/** What a node gave in the flow's latest run. With a `trial`, that is a run of it alone, which is begun here. */
export default function NodeDialog({ id, trial, onClose }: { id: string; trial?: Trial; onClose: () => void }) {
  const title = useTitle(id);
  const { query, latest } = useLatestThread();
  // An error's button leads to a node, which this must not cover.
  useEffect(() => useEditor.subscribe((now, before) => now.selection !== before.selection && onClose()), [onClose]);
  return (
    <Dialog title={trial ? `Run ${title}` : `Latest outputs of ${title}`} wide onClose={onClose}>
      {trial && <TrialForm id={id} trial={trial} turn={trial.isSuccess ? latest : undefined} />}
      {(!trial || trial.isSuccess) && (
        <Loaded query={query} what="the run">
          {({ state }) => latest && <Result id={id} turn={latest} state={state} />}
        </Loaded>
      )}
    </Dialog>
  );
}

function TrialForm({ id, trial, turn }: { id: string; trial: Trial; turn?: Turn }) {
  const flow = useEditor((editor) => editor.flow);
  const { chat, webhook } = inputsOf(flow, id);
  const [message, setMessage] = useUnsent("sample");
  const [payload, setPayload] = useUnsent("payload");
  const isUnderWay = turn && phaseOf(turn) !== "over";
  function submit() {
    if (!isUnderWay) trial.mutate({ message: chat ? message : "", payload: webhook ? payload : "" });
  }
  return (
    <Form onSubmit={submit}>
      {chat && (
        <TextField
          label="Sample message"
          placeholder={asText(chat.values?.text)}
          autoFocus
          value={message}
          onChange={setMessage}
        />
      )}
      {webhook && <PayloadField webhook={webhook} value={payload} onChange={setPayload} />}
      <div className="row">
        <p className="grow muted small">The nodes that feed it run too, and none after it.</p>
        {isUnderWay && (
          <Button icon={Square} onPress={() => attempt(() => stop(turn.threadId))}>
            Stop
          </Button>
        )}
        <Button type="submit" variant="primary" icon={Play} isPending={trial.isPending || isUnderWay}>
          Run
        </Button>
      </div>
      {trial.error && <Notice tone="danger">{messageOf(trial.error)}</Notice>}
    </Form>
  );
}

function Result({ id, turn, state }: { id: string; turn: Turn; state: State }) {
  const node = useNode(id);
  const activity = useActivity(turn).get(id);
  // The state keeps a node's outputs from an earlier turn until it has had this one.
  const isSettled = phaseOf(turn) !== "running" && activity?.status === "done";
  const values = state[`node:${id}`];
  return (
    <div className="playground-result stack">
      <Standing turn={turn} Request={Request} />
      {activity?.status === "skipped" && <p className="muted">It was skipped, since one of its inputs got nothing.</p>}
      {isSettled && node && values && <Outputs node={node} values={values} />}
      {isSettled && !values && <p className="muted">It was called as a tool. The answer shows each call.</p>}
      <Totals used={activity} threadId={turn.threadId} />
    </div>
  );
}
