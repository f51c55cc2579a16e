/** Dragging a wire from a port: to another port, to a card, or to an empty place for a new node. */

import { type HandleType, type ReactFlowProps, useReactFlow } from "@xyflow/react";
import { portOfHandle } from "./elements";
import { searchPalette, useCanvas } from "./state";
import { bestPort, dropWire, endWire, opposite, type Port, portAt, startWire } from "./wiring";

const portOf = (node: string, type: HandleType, handle: string) =>
  portAt(node, type === "source" ? "outputs" : "inputs", portOfHandle(handle));

/** The port that best suits `from`, on another node's card that this element is part of. */
function portOnCard(element: Element | null, from: Port): Port | undefined {
  const node = element?.closest(".react-flow__node")?.getAttribute("data-id") ?? from.node;
  const component = node === from.node ? undefined : useCanvas.getState().components.get(node);
  const port = component && bestPort(component, from);
  return port && portAt(node, opposite(from.side), port.name);
}

export function useWireDragging(): Pick<ReactFlowProps, "onConnectStart" | "onConnectEnd"> {
  const { screenToFlowPosition } = useReactFlow();
  return {
    onConnectStart(_, { nodeId, handleType, handleId }) {
      if (nodeId && handleType && handleId) startWire(portOf(nodeId, handleType, handleId), true);
    },
    onConnectEnd(event, { toHandle }) {
      const { wire } = useCanvas.getState();
      const pointer = "changedTouches" in event ? event.changedTouches[0] : event;
      if (!wire || !pointer) return dropWire();
      const under = document.elementFromPoint(pointer.clientX, pointer.clientY);
      const port = toHandle?.id ? portOf(toHandle.nodeId, toHandle.type, toHandle.id) : portOnCard(under, wire.from);
      if (port) return endWire(port);
      if (!under?.matches(".react-flow__pane")) return dropWire();
      const droppedAt = screenToFlowPosition({ x: pointer.clientX, y: pointer.clientY });
      useCanvas.setState({ wire: { ...wire, isDragged: false, droppedAt } });
      searchPalette();
    },
  };
}
