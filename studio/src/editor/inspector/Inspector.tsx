import { counted } from "../../ui";
import { CheckFailure } from "../risk/CheckFailure";
import { shownFlow, useEditor } from "../store";
import { Delete } from "./Delete";
import { FlowPanel } from "./FlowPanel";
import { NodePanel } from "./NodePanel";
import "./inspector.css";

/** The side panel for what is selected, or else for the flow. */
export default function Inspector() {
  const selection = useEditor((editor) => editor.selection);
  const node = useEditor((editor) => shownFlow(editor).nodes.find(({ id }) => id === selection[0]));
  return (
    <div className="inspector">
      <CheckFailure />
      {!node ? (
        <FlowPanel />
      ) : selection.length > 1 ? (
        <Several ids={selection} />
      ) : (
        <NodePanel key={node.id} node={node} />
      )}
    </div>
  );
}

function Several({ ids }: { ids: string[] }) {
  return (
    <>
      <p className="muted">{counted(ids.length, "node")} are selected. Select one to see its settings.</p>
      <div className="inspector-foot">
        <Delete />
      </div>
    </>
  );
}
