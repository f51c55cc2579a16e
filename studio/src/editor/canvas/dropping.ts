/** What may be dropped on the canvas: a component from the palette, or a flow's file. */

import { useReactFlow } from "@xyflow/react";
import type { DragEvent } from "react";
import { importFile } from "../../home/importing";
import { useCatalog } from "../catalog";
import { addNode } from "./commands";
import { CARD } from "./geometry";

/** The media type under which the palette drags a component's type. */
export const COMPONENT = "application/x-lockgate-component";
const HALF_A_HEAD = 24;

export function useDropping() {
  const catalog = useCatalog();
  const { screenToFlowPosition } = useReactFlow();
  return {
    onDragOver(event: DragEvent) {
      if (event.dataTransfer.types.some((type) => type === COMPONENT || type === "Files")) event.preventDefault();
    },
    onDrop(event: DragEvent) {
      const component = catalog.get(event.dataTransfer.getData(COMPONENT));
      const [file] = event.dataTransfer.files;
      const { x, y } = screenToFlowPosition({ x: event.clientX, y: event.clientY });
      if (component || file) event.preventDefault();
      if (component) addNode(component, { x: x - CARD.width / 2, y: y - HALF_A_HEAD });
      else if (file) void importFile(file);
    },
  };
}
