import { Panel } from "@xyflow/react";
import { ChevronDown, Plus, X } from "lucide-react";
import { Button, IconButton, Menu } from "../../ui";
import { currentScene } from "./scene";
import { searchPalette, useCanvas } from "./state";
import { dropWire, endWire, opposite, type Port, refusal, type Wire } from "./wiring";

function endsFor(wire: Wire): Port[] {
  const side = opposite(wire.from.side);
  const { components } = useCanvas.getState();
  return [...currentScene().nodes.keys()]
    .flatMap((node) => components.get(node)?.[side].map(({ name, kind }) => ({ node, side, name, kind })) ?? [])
    .filter((port) => !refusal(wire, port));
}

/** The ways to finish a connection that was begun by a click or a key. */
export function ConnectBar() {
  const wire = useCanvas((canvas) => canvas.wire);
  if (!wire || wire.isDragged) return null;
  const { node, name } = wire.from;
  const finish = (port: Port) => {
    endWire(port);
    document.querySelector<HTMLElement>(`.react-flow__node[data-id="${port.node}"]`)?.focus({ preventScroll: true });
  };
  const choices = endsFor(wire).map((port) => ({ label: `${port.node}.${port.name}`, onAction: () => finish(port) }));
  return (
    <Panel key={`${node}.${name}`} position="top-center" className="canvas-bar canvas-connecting">
      <code className="clip">{`${node}.${name}`}</code>
      <Menu choices={[...choices, { label: "A new component…", icon: Plus, onAction: searchPalette }]}>
        <Button small autoFocus={!wire.droppedAt}>
          Connect to
          <ChevronDown aria-hidden size={14} />
        </Button>
      </Menu>
      <IconButton label="Stop connecting" icon={X} onPress={dropWire} />
    </Panel>
  );
}
