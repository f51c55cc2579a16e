/** Messages in a state, which are shown and edited as text rather than as JSON. */

import { isObject, type Values } from "../api/json";

type Message = Values & { content: string };

const isMessage = (value: unknown): value is Message =>
  isObject(value) && typeof value.content === "string" && typeof (value.type ?? value.role) === "string";

const callsOf = ({ tool_calls }: Message) => (Array.isArray(tool_calls) ? tool_calls.filter(isObject) : []);

/** A value in the fewest words that leave its meaning whole. */
export function readable(value: unknown): string {
  if (isMessage(value)) {
    const calls = callsOf(value).map(({ name, args }) => `calls ${name} ${JSON.stringify(args)}`);
    return `${value.type ?? value.role}: ${[value.content, ...calls].filter(Boolean).join("\n")}`;
  }
  if (Array.isArray(value) && value.length > 0 && value.every(isMessage)) return value.map(readable).join("\n");
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/** `values` with each part that a person would edit replaced by what `change` makes of it. */
function mapParts(values: Values, change: (name: string, part: unknown) => unknown): Values {
  const ofMessage = (name: string, message: Message) => ({
    ...message,
    content: change(name, message.content),
    ...(callsOf(message).length > 0 && {
      tool_calls: callsOf(message).map((call, at) => ({
        ...call,
        args: change(`${name}, call ${at + 1} (${call.name})`, call.args),
      })),
    }),
  });
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [
      key,
      Array.isArray(value) && value.length > 0 && value.every(isMessage)
        ? value.map((message, at) => ofMessage(`${key} ${at + 1} (${message.type ?? message.role})`, message))
        : change(key, value),
    ]),
  );
}

/** The parts of `values` that get a field each: a message's text, a call's arguments, or any other value whole. */
export function partsOf(values: Values): Values {
  const parts = new Map<string, unknown>();
  mapParts(values, (name, part) => parts.set(name, part));
  return Object.fromEntries(parts);
}

export const withParts = (values: Values, parts: Values) =>
  mapParts(values, (name, part) => (Object.hasOwn(parts, name) ? parts[name] : part));
