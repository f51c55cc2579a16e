/** Reading JSON that somebody else wrote. */

type Sourced = { rawJSON?: (text: string) => unknown; isRawJSON?: (value: unknown) => boolean };

const { rawJSON, isRawJSON } = JSON as Sourced;

export type Values = Record<string, unknown>;
export type JsonType = "text" | "number" | "boolean" | "list" | "object" | "null";

/** Numbers keep their digits. A 64-bit id would otherwise be shown, and sent back, as another. */
export function parseExactly(text: string): unknown {
  return JSON.parse(text, (_, value: unknown, context?: { source?: string }) =>
    rawJSON && context?.source && typeof value === "number" && String(value) !== context.source
      ? rawJSON(context.source)
      : value,
  );
}

export function typeOf(value: unknown): JsonType {
  if (value === null || value === undefined) return "null";
  if (typeof value === "string") return "text";
  if (typeof value === "boolean") return "boolean";
  if (typeof value === "number" || isRawJSON?.(value)) return "number";
  return Array.isArray(value) ? "list" : "object";
}

export const isObject = (value: unknown): value is Values => typeOf(value) === "object";

export const isText = (value: unknown) => typeof value === "string";

/** A record's own entry. An id or a name can be "constructor". */
export const own = <T>(record: Record<string, T> | undefined, key: string) =>
  record && Object.hasOwn(record, key) ? record[key] : undefined;
