import { Field, type FieldProps } from "../fields/Field";
import type { Component, FlowNode } from "../flow";
import { Island } from "./Island";
import type { ShownPorts } from "./Ports";

type Props = { node: FlowNode; component: Component; ports: ShownPorts; isTool: boolean };
type Described = FieldProps["field"];

/** A card has the height of about this many rows of ports, and a field is as high as three. */
const ROWS = 7;
const ROWS_PER_FIELD = 3;

/** The fields that say most about a node, as many as fit. The choice does not depend on values, so typing keeps it. */
function chosen({ component, ports, isTool }: Props): Described[] {
  const isOpen = (name: string) => ports.inputs.some((port) => port.name === name && !port.isConnected);
  // "input" is nearly always connected, and an agent chooses the required inputs of its tool, but for where it acts.
  const inputs = component.inputs.filter(
    ({ name, required, destination }) => isOpen(name) && name !== "input" && (destination || !(isTool && required)),
  );
  const rank = ({ required, widget, name }: Described) =>
    widget === "template" ? 0 : required ? 1 : name === "instructions" ? 2 : 3;
  const room = Math.floor((ROWS - Math.max(ports.inputs.length, ports.outputs.length)) / ROWS_PER_FIELD);
  return [...component.settings, ...inputs]
    .filter(({ widget, advanced }) => widget && widget !== "json" && !advanced)
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, Math.max(1, room));
}

export function InlineFields(props: Props) {
  const fields = chosen(props);
  if (!fields.length) return null;
  return (
    <Island className="canvas-fields">
      {fields.map((field) => (
        <div key={field.name}>
          <div aria-hidden className="canvas-field-title">
            {field.title}
          </div>
          <Field node={props.node} field={field} inline />
        </div>
      ))}
    </Island>
  );
}
