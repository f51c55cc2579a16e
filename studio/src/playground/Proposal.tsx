import { useMutation } from "@tanstack/react-query";
import { Check } from "lucide-react";
import { useEffect, useState } from "react";
import { api, http, messageOf, refresh, type Schemas } from "../api/client";
import { asFlow } from "../editor/flow";
import { saveNow } from "../editor/saving";
import { type Preview, useEditor } from "../editor/store";
import { useMe } from "../shell/session";
import { Button, Confirm, Diff, Notice, TextField, visible } from "../ui";
import { reread } from "./conversation";
import type { RequestProps } from "./Request";

/** A preview is a diff, and then these sections. No line of a diff can pass for one of their titles. */
const SECTION = /\n\n(?=(?:New risks|Standing grants that end|Still to do):\n)/;

/** An edit that the Assistant asks to make. The canvas shows it for as long as this is on the screen. */
export function Proposal({ ask, threadId }: RequestProps) {
  const { isCurrent, isOutdated, error } = useShownOnCanvas(ask.id);
  const mayAnswer = useMe().can("approve");
  const [reason, setReason] = useState<string>();
  const [diff = "", ...sections] = (ask.preview ?? "").split(SECTION);

  async function answer(body: Schemas["Reply"]) {
    await http.POST("/approvals/{request_id}", { params: { path: { request_id: ask.id } }, body });
    void refresh("/approvals");
    await reread(threadId);
  }
  // An edit of the user's that is not saved yet must not be lost under the Assistant's.
  const applying = useMutation({ mutationFn: () => saveNow().then(() => answer({ type: "approve" })) });
  const trouble = applying.error ?? error;

  return (
    <section className="playground-proposal card stack" aria-label="Proposed change">
      <div>
        <h3>Proposed change</h3>
        <p className="muted small">It is shown on the canvas, and not saved yet.</p>
      </div>
      <Diff text={diff} />
      {sections.map((section) => (
        <Remarks key={section} text={section} />
      ))}
      {isOutdated && (
        <Notice tone="warning">The flow has changed since this was proposed. Reject it, and ask again.</Notice>
      )}
      {trouble && <Notice tone="danger">{messageOf(trouble)}</Notice>}
      <div className="row">
        <Button
          variant="primary"
          icon={Check}
          isDisabled={!mayAnswer || !isCurrent}
          isPending={applying.isPending}
          onPress={() => applying.mutate()}
        >
          Apply
        </Button>
        <Button isDisabled={!mayAnswer || applying.isPending} onPress={() => setReason("")}>
          Reject…
        </Button>
      </div>
      {reason !== undefined && (
        <Confirm
          title="Reject this change"
          verb="Reject"
          onConfirm={() => answer({ type: "reject", reason })}
          onClose={() => setReason(undefined)}
        >
          <TextField
            label="Reason"
            help="The Assistant reads this, and may propose something else."
            rows={3}
            autoFocus
            value={reason}
            onChange={setReason}
          />
        </Confirm>
      )}
    </section>
  );
}

function Remarks({ text }: { text: string }) {
  const [title = "", ...lines] = visible(text).split("\n");
  return (
    <Notice tone={title.startsWith("Still") ? "accent" : "warning"}>
      <strong>{title.slice(0, -1)}</strong>
      <ul>
        {lines.map((line) => (
          <li key={line}>{line.replace(/^- /, "")}</li>
        ))}
      </ul>
    </Notice>
  );
}

function useShownOnCanvas(requestId: string) {
  const { flow_id, version } = useEditor(({ stored }) => stored);
  const params = { path: { flow_id, request_id: requestId } };
  const { data, error } = api.useQuery("get", "/flows/{flow_id}/proposals/{request_id}", { params }, { gcTime: 0 });
  const isCurrent = !!data?.is_current && data.base_version === version;
  useEffect(() => {
    if (!data || !isCurrent) return;
    const preview = { label: "The Assistant's proposal", flow: asFlow(data.flow), diff: data.diff } as Preview;
    useEditor.setState({ preview });
    return () => useEditor.setState((editor) => (editor.preview === preview ? { preview: null } : editor));
  }, [data, isCurrent]);
  return { isCurrent, isOutdated: !!data && !isCurrent, error };
}
