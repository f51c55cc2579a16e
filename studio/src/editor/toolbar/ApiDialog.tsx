import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "react-aria-components";
import { messageOf } from "../../api/client";
import { Mcp } from "../../home/Mcp";
import { Button, Dialog, Exact, Form, Notice, Switch, Tabs, TextField } from "../../ui";
import { nameEndpoint } from "../saving";
import { useEditor } from "../store";
import { callOf, SNIPPETS, tweaksOf } from "./snippets";

export function ApiDialog({ onClose }: { onClose: () => void }) {
  const { stored, flow, canEdit } = useEditor();
  const [withTweaks, setTweaks] = useState(false);
  const call = callOf(stored, flow, withTweaks);
  const tabs = Object.entries(SNIPPETS).map(([label, write]) => ({
    id: label,
    label,
    content: (
      <>
        <Exact value={write(call)} copy="Copy the snippet" />
        {call.hasAnswer && Object.keys(tweaksOf(flow)).length > 0 && (
          <Switch isSelected={withTweaks} onChange={setTweaks}>
            Set its text inputs in the call
          </Switch>
        )}
      </>
    ),
  }));
  const mcp = { id: "mcp", label: "MCP", content: <Mcp projectId={stored.project_id} name={stored.name} /> };
  return (
    <Dialog title="Call this flow" wide onClose={onClose}>
      {canEdit && <EndpointName />}
      <Tabs label="Language" tabs={[...tabs, mcp]} />
      <p className="muted small">
        A call needs <Link href="/settings/keys">an API key</Link> with the scope <code>run</code>. In OpenAI's and
        LangGraph's clients, this flow is <code>{stored.assistant_id}</code>.
      </p>
    </Dialog>
  );
}

function EndpointName() {
  const stored = useEditor((state) => state.stored.endpoint_name ?? "");
  const [name, setName] = useState(stored);
  const save = useMutation({ mutationFn: () => nameEndpoint(name || null) });
  return (
    <Form onSubmit={save.mutate}>
      <div className="toolbar-endpoint">
        <TextField
          label="Endpoint name"
          help="Callers can use it in place of the flow's id."
          mono
          maxLength={64}
          validate={(text) => (/^[\w-]*$/.test(text) ? null : "Use only letters, digits, - and _.")}
          value={name}
          onChange={setName}
        />
        <Button type="submit" isDisabled={name === stored} isPending={save.isPending}>
          Set
        </Button>
      </div>
      {save.error && <Notice tone="danger">{messageOf(save.error)}</Notice>}
    </Form>
  );
}
