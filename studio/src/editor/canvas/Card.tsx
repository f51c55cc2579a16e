import type { NodeProps } from "@xyflow/react";
import { memo, useEffect } from "react";
import { useCatalog, useComponent } from "../catalog";
import type { Component, FlowNode } from "../flow";
import { useEditor } from "../store";
import { InlineFields } from "./InlineFields";
import { iconOf } from "./icons";
import { ActivityMark, DifferenceMark, Problems, RiskMarks, useMarks } from "./marks";
import { Ports, type ShownPorts, usePorts } from "./Ports";
import { MISSING, sceneOf } from "./scene";
import { useCanvas } from "./state";
import { useIsTool } from "./wiring";

/** React Flow gives a node its position as props. Taking only the id keeps a dragged card from being drawn again. */
export function Card({ id }: NodeProps) {
  const node = useEditor((editor) => sceneOf(editor).nodes.get(id));
  return node && <Face node={node} />;
}

const Face = memo(function Face({ node }: { node: FlowNode }) {
  const component = useComponent(node);
  const isDescribed = useDescribed(node, component);
  const isTool = useIsTool(node.id) && !!component?.is_tool;
  const ports = usePorts(node.id, component, { isTool, isDescribed });
  const Icon = iconOf(component);
  const subtitle = [typedModel(node, ports), node.id, isTool && "tool"].filter(Boolean).join(" · ");
  const isStandIn = !component || node.type === "placeholder";
  return (
    <div className={`canvas-card ${isStandIn ? "stand-in" : ""}`} {...useMarks(node.id)}>
      <div className="canvas-card-head">
        <span className="canvas-icon">
          <Icon aria-hidden size={17} />
        </span>
        <div className="grow">
          <div className="canvas-card-title clip">{titleOf(node, component)}</div>
          <div className="canvas-card-id clip" title={subtitle}>
            {subtitle}
          </div>
        </div>
        <RiskMarks id={node.id} />
      </div>
      <Ports ports={ports} />
      {component && !isStandIn && <InlineFields {...{ node, component, ports, isTool }} />}
      <Problems id={node.id} />
      <ActivityMark id={node.id} />
      <DifferenceMark id={node.id} />
    </div>
  );
});

function titleOf({ title, type, values }: FlowNode, component: Component | undefined): string {
  if (type === MISSING) return "Missing node";
  const original = type === "placeholder" && typeof values?.original === "string" && values.original;
  return title || original || component?.title || type;
}

/** The name of the model that is typed into an agent, without its provider, unless an edge brings another. */
function typedModel({ type, values }: FlowNode, { inputs }: ShownPorts): string | undefined {
  const isUsed = type === "agent" && inputs.some(({ name, isConnected }) => name === "model" && !isConnected);
  return isUsed && typeof values?.model === "string" ? values.model.replace(/^[^:]*:/, "") : undefined;
}

/** Tell the rest of the canvas of a node's ports, once the server has said which they are. Gives whether it has. */
function useDescribed({ id, type }: FlowNode, component: Component | undefined): boolean {
  const isBlank = useCatalog().get(type) === component;
  const described = component?.ports_vary && isBlank ? undefined : component;
  useEffect(() => {
    const components = new Map(useCanvas.getState().components);
    if (components.get(id) === described) return;
    if (described) components.set(id, described);
    else components.delete(id);
    useCanvas.setState({ components });
  }, [id, described]);
  return !!described;
}
