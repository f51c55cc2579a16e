import { BaseEdge, EdgeLabelRenderer, type EdgeProps, getBezierPath, getSmoothStepPath } from "@xyflow/react";
import { Trash2 } from "lucide-react";
import { useShallow } from "zustand/react/shallow";
import type { Schemas } from "../../api/client";
import { Badge, IconButton } from "../../ui";
import { edgeId, endOf } from "../flow";
import { type Editor, inspect, isEditable, useEditor } from "../store";
import { removeEdge } from "./commands";
import { laneBetween } from "./geometry";
import { checkOf, currentScene, isDimmed, sceneOf } from "./scene";
import { oncePer, select, useCanvas, useDrawing } from "./state";
import { faultOf } from "./wiring";

const risksIn = oncePer((check: Schemas["FlowCheck"]) => new Map(check.risk.edges.map((edge) => [edgeId(edge), edge])));

function riskOf(editor: Editor, id: string) {
  const check = checkOf(editor);
  return check ? risksIn(check).get(id) : undefined;
}

/** Select an edge. If it carries untrusted or private data, explain what that means for the node that it enters. */
export function openEdge(id: string): void {
  const risk = riskOf(useEditor.getState(), id);
  if (risk?.untrusted || risk?.private) inspect(endOf(risk.to)[0], "risk");
  else select([]);
  useCanvas.setState({ edge: id });
}

/** A curve, unless the edge leads backward. Then it goes around the nodes between its ends. */
function usePath(ends: Omit<EdgeProps, "id" | "source" | "target">) {
  const { sourceX, sourceY, targetX, targetY } = ends;
  const lane = useDrawing((drawing) =>
    targetX < sourceX ? laneBetween(targetX, sourceX, Math.min(sourceY, targetY), drawing) : undefined,
  );
  return lane === undefined ? getBezierPath(ends) : getSmoothStepPath({ ...ends, centerY: lane, borderRadius: 14 });
}

/** An edge, drawn for what it carries. */
export function Link({ id, source, target, ...ends }: EdgeProps) {
  const [path, x, y] = usePath(ends);
  const marks = useEditor(
    useShallow((editor) => ({
      "data-untrusted": riskOf(editor, id)?.untrusted || undefined,
      "data-private": riskOf(editor, id)?.private || undefined,
      "data-difference": sceneOf(editor).differences.get(id),
      "data-dimmed": isDimmed(editor, source) || isDimmed(editor, target) || undefined,
    })),
  );
  const isSelected = useCanvas(({ edge }) => edge === id);
  const canRemove = useEditor(isEditable) && isSelected;
  const fault = useCanvas((canvas) => {
    const edge = currentScene().edges.get(id);
    return edge && faultOf(edge, canvas);
  });
  return (
    <g className="canvas-link" {...marks} data-broken={fault} data-selected={isSelected || undefined}>
      {marks["data-private"] && <path className="canvas-link-halo" d={path} />}
      <BaseEdge className="canvas-link-line" path={path} />
      {(fault || canRemove) && (
        <EdgeLabelRenderer>
          <div className="canvas-link-label nopan" style={{ left: x, top: y }}>
            {fault && <Badge tone="danger">{fault}</Badge>}
            {canRemove && <IconButton label="Remove the edge" icon={Trash2} onPress={() => removeEdge(id)} />}
          </div>
        </EdgeLabelRenderer>
      )}
    </g>
  );
}
