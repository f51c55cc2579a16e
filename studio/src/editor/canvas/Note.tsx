import { type NodeProps, NodeResizeControl } from "@xyflow/react";
import { lazy, Suspense } from "react";
import { isEditable, useEditor } from "../store";
import { DifferenceMark, useMarks } from "./marks";
import { sceneOf } from "./scene";

const Markdown = lazy(async () => ({ default: (await import("../../ui/Markdown")).Markdown }));

export function Note({ id, selected }: NodeProps) {
  const text = useEditor((editor) => sceneOf(editor).nodes.get(id)?.values?.text);
  const canResize = useEditor(isEditable);
  return (
    <div className="canvas-note" {...useMarks(id)}>
      <div className={`canvas-note-text ${selected ? "nowheel" : ""}`} tabIndex={selected ? 0 : undefined}>
        {typeof text === "string" && text ? (
          <Suspense>
            <Markdown text={text} />
          </Suspense>
        ) : (
          <p className="muted">An empty note. Click it to write in Markdown.</p>
        )}
      </div>
      {canResize && <NodeResizeControl className="canvas-note-grip" minWidth={160} minHeight={80} autoScale={false} />}
      <DifferenceMark id={id} />
    </div>
  );
}
