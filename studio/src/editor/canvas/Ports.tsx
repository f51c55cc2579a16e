import { Handle, Position, useUpdateNodeInternals } from "@xyflow/react";
import { type MouseEvent, useEffect, useEffectEvent, useRef } from "react";
import { useShallow } from "zustand/react/shallow";
import type { Component } from "../flow";
import { isEditable, useEditor } from "../store";
import { handleOfPort } from "./elements";
import { type Side, sceneOf } from "./scene";
import { useCanvas } from "./state";
import { endWire, isSamePort, type Port, refusal, startWire, TOOL } from "./wiring";

type Shown = Port & { title: string; isConnected: boolean; isGone: boolean };
export type ShownPorts = Record<Side, Shown[]>;

const useConnected = (id: string, side: Side) =>
  useEditor(useShallow((editor) => sceneOf(editor).connected.get(id)?.[side] ?? []));

/** The ports that a card shows. One that an edge names is always among them, even if the component lacks it. */
export function usePorts(
  id: string,
  component: Component | undefined,
  { isTool, isDescribed }: { isTool: boolean; isDescribed: boolean },
): ShownPorts {
  const connected = { inputs: useConnected(id, "inputs"), outputs: useConnected(id, "outputs") };
  const isToolSought = useCanvas(({ wire }) => wire?.from.kind === "tools" && wire.from.side === "inputs");
  const offersTool = (isToolSought && !connected.outputs.length) || component?.outputs.length === 1;
  const usual = {
    inputs: component?.inputs.filter(({ advanced }) => !advanced) ?? [],
    outputs: component?.outputs.filter(({ name }) => (name === TOOL ? isTool || offersTool : !isTool)) ?? [],
  };
  const shown = (side: Side) =>
    [...new Set([...usual[side].map(({ name }) => name), ...connected[side]])].map((name): Shown => {
      const port = component?.[side].find((each) => each.name === name);
      const state = { isConnected: connected[side].includes(name), isGone: isDescribed && !port };
      return { node: id, side, name, kind: port?.kind ?? "any", title: port?.title ?? name, ...state };
    });
  const ports = { inputs: shown("inputs"), outputs: shown("outputs") };
  useRemeasuring(id, JSON.stringify([ports.inputs, ports.outputs].map((side) => side.map(({ name }) => name))));
  return ports;
}

/** React Flow finds a node's handles anew only when its size changes, and ports can change without that. */
function useRemeasuring(id: string, names: string): void {
  const update = useUpdateNodeInternals();
  const remeasure = useEffectEvent(() => update(id));
  const measured = useRef(names);
  useEffect(() => {
    if (measured.current !== names) remeasure();
    measured.current = names;
  }, [names]);
}

export function Ports({ ports }: { ports: ShownPorts }) {
  return (
    <div className="canvas-ports">
      {(["inputs", "outputs"] as const).map((side) => (
        <div key={side} className={`canvas-${side}`}>
          {ports[side].map((port) => (
            <PortRow key={port.name} port={port} />
          ))}
        </div>
      ))}
    </div>
  );
}

function PortRow({ port }: { port: Shown }) {
  const { node, side, name, title, kind, isConnected, isGone } = port;
  const canConnect = useEditor(isEditable) && !isGone;
  const fit = useCanvas(({ wire }) => {
    if (!wire) return undefined;
    return isSamePort(wire.from, port) ? "start" : isGone || refusal(wire, port) ? "no" : "yes";
  });
  const pick = (event: MouseEvent) => {
    if (!canConnect) return;
    event.stopPropagation();
    if (fit) endWire(port);
    else startWire(port, false);
  };
  const isInput = side === "inputs";
  const about = isGone ? "which is gone" : `${isInput ? "takes" : "gives"} ${kind}`;
  return (
    <div
      className="canvas-port"
      data-fit={fit}
      data-gone={isGone || undefined}
      style={{ color: `var(--kind-${kind})` }}
    >
      <Handle
        id={handleOfPort(name)}
        type={isInput ? "target" : "source"}
        position={isInput ? Position.Left : Position.Right}
        className={isConnected ? "connected" : undefined}
        isConnectable={canConnect}
        onClick={pick}
      />
      <button
        type="button"
        className="clip nokey"
        aria-label={`${title}, ${isInput ? "input" : "output"} of ${node}, ${about}`}
        title={`${title}, ${about}`}
        disabled={!canConnect}
        onClick={pick}
      >
        {title}
      </button>
    </div>
  );
}
