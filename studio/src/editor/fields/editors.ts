/** Which editor a field gets. */

import type { ComponentType } from "react";
import { Amount, Choice, Line, Separator, Toggle } from "./basics";
import type { Control, FieldSpec } from "./control";
import { Code, Json, Prose, Template } from "./texts";

export function editorFor(field: FieldSpec, value: unknown): ComponentType<Control> {
  const all: Record<string, ComponentType<Control>> = {
    line: Line,
    model: Line,
    secret: Line,
    flow: Line,
    text: Prose,
    file: Prose,
    markdown: Prose,
    code: Code,
    template: Template,
    number: Amount,
    switch: Toggle,
    choice: Choice,
  };
  return field.name === "separator" && typeof value === "string" ? Separator : (all[field.widget ?? ""] ?? Json);
}
