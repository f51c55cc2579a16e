import { Cable, Lock } from "lucide-react";
import { createElement, memo } from "react";
import { useShallow } from "zustand/react/shallow";
import { own } from "../../api/json";
import { endOf, type FlowNode, withValue } from "../flow";
import { change, isEditable, shownFlow, useEditor } from "../store";
import type { FieldSpec } from "./control";
import { editorFor } from "./editors";
import { NodeName } from "./NodeName";
import "./fields.css";

export type FieldProps = {
  node: FlowNode;
  field: FieldSpec;
  /** The compact form, for inside a node on the canvas. */
  inline?: boolean;
  /** The id of its help and its problems. */
  describedBy?: string;
};

/** Edits one setting or input of a node. The field's title is its accessible name; whoever uses it shows that title. */
export const Field = memo(function Field({ node, field, inline = false, describedBy }: FieldProps) {
  const place = `${node.id}.${field.name}`;
  const flowId = useEditor(({ stored }) => stored.flow_id);
  const isDisabled = !useEditor(isEditable);
  const feeds = useEditor(
    useShallow((editor) =>
      shownFlow(editor)
        .edges.filter(({ to }) => to === place)
        .map(({ from }) => from),
    ),
  );
  const value = own(node.values, field.name) ?? field.default ?? null;

  const onChange = (typed: unknown, lost: string[] = []) => {
    // An upload can end after another flow has been opened, which may have a node of the same id.
    if (useEditor.getState().stored.flow_id !== flowId) return;
    // An empty text would count as filled in, and an agent could then not choose that argument.
    const kept = typed === "" && !field.default ? undefined : typed;
    change(
      (flow) =>
        lost.reduce(
          (rest, name) => withValue(rest, node.id, name, undefined),
          withValue(flow, node.id, field.name, kept),
        ),
      place,
    );
  };

  if (feeds.length > 0) return <Fed feeds={feeds} />;
  if (!field.widget) return inline ? null : <Unconnected />;
  return (
    <div className={`fields-field ${inline ? "fields-inline nodrag nowheel" : ""}`}>
      {createElement(editorFor(field, value), { node, place, field, value, onChange, inline, isDisabled, describedBy })}
    </div>
  );
});

function Fed({ feeds }: { feeds: string[] }) {
  return (
    <div className="fields-fed">
      <Lock aria-hidden size={13} />
      <div className="grow">
        {feeds.map(endOf).map(([id, port]) => (
          <p key={`${id}.${port}`} className="clip">
            From <NodeName id={id} /> · {port}
          </p>
        ))}
      </div>
    </div>
  );
}

function Unconnected() {
  return (
    <div className="fields-fed">
      <Cable aria-hidden size={13} />
      <p>Connect it on the canvas.</p>
    </div>
  );
}
