import { isObject } from "../api/json";

/** What `interrupt()` was given, as a `human_input` node shapes it. `rest` is all else that it holds. */
export function questionIn(value: unknown) {
  if (!isObject(value) || typeof value.question !== "string") {
    return typeof value === "string" ? { text: value, choices: [] } : { text: "", choices: [], rest: { value } };
  }
  const { question, choices, node: _, ...rest } = value;
  const areNames = Array.isArray(choices) && choices.every((choice) => typeof choice === "string");
  return {
    text: question,
    choices: areNames ? [...new Set<string>(choices)] : [],
    rest: areNames || choices === undefined ? rest : { ...rest, choices },
  };
}
