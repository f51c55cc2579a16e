/** Which editor a field gets. A value that its editor could not show whole is edited as JSON, so nothing is lost. */

import type { ComponentType } from "react";
import { isObject, isText, own } from "../../api/json";
import { Amount, Choice, Line, Separator, Toggle } from "./basics";
import { Columns, isColumn, List, Pairs, Ports, Several } from "./collections";
import { type FieldSpec, type NodeControl, shapeOf } from "./control";
import { Files } from "./Files";
import { FlowChoice } from "./FlowChoice";
import { ModelChoice } from "./ModelChoice";
import { SecretChoice } from "./secrets";
import { Code, Json, Prose, Template } from "./texts";

type Editor = ComponentType<NodeControl>;

const OF_TEXT: Record<string, Editor> = {
  line: Line,
  text: Prose,
  markdown: Prose,
  template: Template,
  code: Code,
  secret: SecretChoice,
  file: Files,
  flow: FlowChoice,
  model: ModelChoice,
};

export function editorFor(field: FieldSpec, value: unknown): Editor {
  const { widget } = field;
  const { items, additionalProperties: values, $defs } = shapeOf(field);
  const isListOf = (fits: (item: unknown) => boolean) => value === null || (Array.isArray(value) && value.every(fits));

  if (widget === "choice") return Choice;
  if (widget === "switch") return Toggle;
  if (widget === "number") return Amount;
  if (widget === "list" && isListOf(isText)) return items?.enum ? Several : List;
  if (field.name === "columns" && $defs?.Column && isListOf(isColumn)) return Columns;
  if (typeof values === "object" && values.type === "string" && isObject(value) && Object.values(value).every(isText)) {
    return values.enum ? Ports : Pairs;
  }
  if (value !== null && !isText(value)) return Json;
  if (widget === "line" && field.name === "separator") return Separator;
  if (widget === "line" && value?.includes("\n")) return Prose;
  return own(OF_TEXT, widget ?? "") ?? Json;
}
