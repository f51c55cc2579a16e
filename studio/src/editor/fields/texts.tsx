/** The editors of long values: prose, templates, code and JSON. */

import { isObject } from "../../api/json";
import { asText } from "../../ui";
import { useCatalog } from "../catalog";
import { type Control, type NodeControl, shapeOf, useDraft } from "./control";
import { lostInputs, namesIn } from "./templates";
import { Writing } from "./Writing";

export function Prose(control: Control) {
  return <Writing control={control} language="text" text={asText(control.value)} onChange={control.onChange} />;
}

export function Code(control: NodeControl) {
  const language = control.node.type === "sql" ? "sql" : "python";
  return <Writing control={control} language={language} text={asText(control.value)} onChange={control.onChange} />;
}

export function Template(control: NodeControl) {
  const blank = useCatalog().get(control.node.type);
  const text = asText(control.value);
  const names = namesIn(text);
  const noun = blank?.ports_vary ? "an input" : "a column";
  return (
    <Writing
      control={control}
      language="template"
      text={text}
      hint={`Write text. Each {name} is ${noun}.`}
      onChange={(typed) => control.onChange(typed, lostInputs(blank, names, namesIn(typed)))}
    >
      {names.length > 0 && (
        <div className="row wrap small">
          <span className="muted">{blank?.ports_vary ? "Inputs" : "Columns"}</span>
          <ul className="bare fields-names" aria-label="Variables">
            {names.map((name) => (
              <li key={name} className="fields-variable">
                {name}
              </li>
            ))}
          </ul>
        </div>
      )}
    </Writing>
  );
}

const EXAMPLES: Record<string, string> = { object: '{"name": "value"}', array: '[{"name": "value"}]' };

export function Json(control: Control) {
  const { value, field } = control;
  const { type = "" } = shapeOf(field);
  const [text, error, setText] = useDraft(
    control,
    () =>
      value === null || (value === field.default && JSON.stringify(value) === "{}")
        ? ""
        : JSON.stringify(value, null, 2),
    (typed) => (typed.trim() ? parsed(typed, type) : undefined),
  );
  const hint = type in EXAMPLES ? `As in ${EXAMPLES[type]}` : "JSON";
  return <Writing control={control} language="json" text={text} error={error} hint={hint} onChange={setText} />;
}

function parsed(text: string, type: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Error(`Correct the JSON: ${(error as SyntaxError).message}.`);
  }
  if ((type === "object" && !isObject(value)) || (type === "array" && !Array.isArray(value))) {
    throw new Error(`Make it ${type === "array" ? "a list" : "an object"}, as in ${EXAMPLES[type]}.`);
  }
  return value;
}
