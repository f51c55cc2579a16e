import { MiniMap, useReactFlow, useViewportStore } from "@xyflow/react";
import { useShallow } from "zustand/react/shallow";
import { useEditor } from "../store";
import { boundsOf, rectOf } from "./geometry";
import { sceneOf } from "./scene";
import { useDrawing } from "./state";

/** A map of a flow that is too large for the view. The keyboard has "Fit the flow in view" instead. */
export function Overview() {
  const { setCenter, getZoom } = useReactFlow();
  const { nodes } = useEditor(sceneOf);
  const whole = useDrawing(useShallow((drawing) => boundsOf([...nodes.values()].map((node) => rectOf(node, drawing)))));
  const fits = useViewportStore(
    ({ width, height, transform: [, , zoom] }) => whole.width * zoom <= width && whole.height * zoom <= height,
  );
  if (fits) return null;
  return (
    <MiniMap
      className="canvas-overview"
      ariaLabel="Map of the flow"
      width={168}
      height={68}
      nodeBorderRadius={24}
      nodeClassName={({ type }) => `canvas-overview-${type}`}
      maskStrokeWidth={1}
      pannable
      onClick={(_, { x, y }) => void setCenter(x, y, { zoom: getZoom() })}
    />
  );
}
