/** What every editor of a value is given, and how it holds on to what is not yet a valid value. */

import { create } from "zustand";
import { messageOf, type Schemas } from "../../api/client";
import type { FlowNode } from "../flow";
import { useEditor } from "../store";

export type FieldSpec = Schemas["Setting"] | Schemas["Input"];

export type Control = {
  /** Tells it from all others in the flow. */
  place: string;
  field: FieldSpec;
  /** What is typed in, or else the default. */
  value: unknown;
  /** `undefined` goes back to the default. The values of the `lost` inputs go in the same change. */
  onChange: (value: unknown, lost?: string[]) => void;
  inline: boolean;
  isDisabled: boolean;
  describedBy?: string;
};

export type NodeControl = Control & { node: FlowNode };

/** The part of JSON Schema that the editors heed. */
export type Shape = {
  type?: string;
  enum?: unknown[];
  items?: Shape;
  additionalProperties?: Shape | boolean;
  properties?: Record<string, Shape>;
  anyOf?: Shape[];
  $defs?: Record<string, Shape>;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
};

const BY_KIND: Record<string, Shape> = { data: { type: "object" }, table: { type: "array" } };

/** A field's schema, without the alternative of having no value. */
export function shapeOf(field: FieldSpec): Shape {
  if (!("schema" in field)) return BY_KIND[field.kind] ?? {};
  const shape: Shape = field.schema;
  const others = shape.anyOf?.filter((each) => each.type !== "null");
  return (others?.length === 1 && others[0]) || shape;
}

/** `base` is the value that was in the flow once this had been typed, as JSON. */
type Draft = { typed: unknown; base: string; error: string };

// Outside of the components, so that a draft outlives its dialog, or a look at another node.
const useDrafts = create<Record<string, Draft>>(() => ({}));
const written = (value: unknown) => JSON.stringify(value ?? null);

/**
 * What is being typed for a value, why it is not valid, and how to type more.
 *
 * While `parse` throws, the flow keeps its last valid value. A change from elsewhere, such as an undo, wins.
 */
export function useDraft<T>(
  { place, field, value, onChange }: Control,
  show: () => T,
  parse: (typed: T) => unknown,
): [typed: T, error: string, type: (typed: T) => void] {
  const key = useEditor((editor) => `${editor.stored.flow_id} ${place}`);
  const draft = useDrafts((drafts) => drafts[key]);
  const type = (typed: T) => {
    try {
      const parsed = parse(typed);
      const base = written(parsed ?? field.default);
      useDrafts.setState({ [key]: { typed, base, error: "" } });
      if (base !== written(value)) onChange(parsed);
    } catch (error) {
      useDrafts.setState({ [key]: { typed, base: written(value), error: messageOf(error) } });
    }
  };
  return draft && draft.base === written(value) ? [draft.typed as T, draft.error, type] : [show(), "", type];
}
