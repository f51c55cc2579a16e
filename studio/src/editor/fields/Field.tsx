import type { Schemas } from "../../api/client";
import type { FlowNode } from "../flow";

export type FieldProps = { node: FlowNode; field: Schemas["Setting"] | Schemas["Input"]; inline?: boolean };

export function Field(_: FieldProps) {
  return null;
}
