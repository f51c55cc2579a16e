/** Editing JSON values, each in a field that keeps its type. */

import { useState } from "react";
import { type JsonType, parseExactly, typeOf, type Values } from "../api/json";
import { Switch, TextField, visible } from "../ui";

const EXPECTED: Partial<Record<JsonType, string>> = {
  number: "a number",
  list: "a list in JSON",
  object: "an object in JSON",
  null: 'any JSON, such as null, 5 or "text"',
};

const textOf = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** What `text` stands for in the place of `was`, or `undefined` if it is not of that type. */
function read(text: string, was: unknown): unknown {
  const type = typeOf(was);
  if (type === "text") return text;
  try {
    const value = parseExactly(text);
    return type === "null" || typeOf(value) === type ? value : undefined;
  } catch {
    return undefined;
  }
}

/** `changed` has the values that were typed anew. The others never pass through a field, so they stay exact. */
export function useEditedValues(original: Values) {
  const [texts, setTexts] = useState<ReadonlyMap<string, string>>(new Map());
  const typed = [...texts].filter(([name, text]) => text !== textOf(original[name]));
  return {
    original,
    texts,
    changed: Object.fromEntries(typed.map(([name, text]) => [name, read(text, original[name])])),
    set: (name: string, text: string) => setTexts(new Map(texts).set(name, text)),
  };
}

/** Inside a form, which does not submit while a field is of the wrong type. */
export function ValueFields({ draft }: { draft: ReturnType<typeof useEditedValues> }) {
  return Object.entries(draft.original).map(([name, was], index) => {
    const [type, text] = [typeOf(was), draft.texts.get(name) ?? textOf(was)];
    if (type === "boolean") {
      return (
        <Switch key={name} isSelected={text === "true"} onChange={(on) => draft.set(name, String(on))}>
          {visible(name)}
        </Switch>
      );
    }
    const lines = text.split("\n").reduce((sum, line) => sum + Math.ceil((line.length + 1) / 40), 0);
    const expected = EXPECTED[type];
    return (
      <TextField
        key={name}
        label={visible(name)}
        help={
          visible(text) === text ? expected && `Takes ${expected}.` : `With its hidden characters: ${visible(text)}`
        }
        mono
        autoFocus={index === 0}
        rows={type === "number" ? undefined : Math.min(lines, 14)}
        value={text}
        onChange={(next) => draft.set(name, next)}
        validate={(next) => (read(next, was) === undefined ? `This is not ${expected}.` : null)}
      />
    );
  });
}
