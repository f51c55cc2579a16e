import { useQuery } from "@tanstack/react-query";
import { http, messageOf } from "../api/client";
import { isObject, parseExactly } from "../api/json";
import { counted, Diff, Exact, signed, visible } from "../ui";
import { readable } from "./messages";
import { contentOf, type Preview, type Step, type Thread } from "./steps";

export function Previewed({ preview }: { preview: Preview }) {
  return (
    <>
      <Exact value={readable(contentOf(preview))} />
      {preview.is_cut && <p className="muted small">This is only its start.</p>}
    </>
  );
}

/** A thread's values at a checkpoint, which never change. */
function useValues(thread_id: string, checkpoint_id: string | null) {
  return useQuery({
    queryKey: ["values", thread_id, checkpoint_id],
    queryFn: async ({ signal }) => {
      const params = { path: { thread_id, checkpoint_id: checkpoint_id ?? "" } };
      const { data = "" } = await http.GET("/threads/{thread_id}/state/{checkpoint_id}", {
        params,
        parseAs: "text",
        signal,
      });
      const state = parseExactly(data);
      return new Map(isObject(state) && isObject(state.values) ? Object.entries(state.values) : []);
    },
    enabled: checkpoint_id !== null,
    staleTime: Number.POSITIVE_INFINITY,
  });
}

const marked = (sign: "+" | "-", value: unknown) => signed(sign, readable(value));

/** The lines that make `after` of `before`. Of two lists, the items that both start with are only counted. */
function compared(before: unknown, after: unknown): string[] {
  const isSame = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);
  if (isSame(before, after)) return ["  Unchanged."];
  if (!Array.isArray(after) || !Array.isArray(before)) {
    const added = Array.isArray(after) && before === undefined && after.length > 0 ? after : [after ?? null];
    return [...(before === undefined ? [] : marked("-", before)), ...added.flatMap((item) => marked("+", item))];
  }
  const differs = before.findIndex((item, index) => !isSame(item, after[index]));
  const kept = differs < 0 ? before.length : differs;
  return [
    ...(kept > 0 ? [`  ${counted(kept, "earlier item")}`] : []),
    ...before.slice(kept).flatMap((item) => marked("-", item)),
    ...after.slice(kept).flatMap((item) => marked("+", item)),
  ];
}

/** What a step made of the state. A flow's node has only outputs, and a step that is not over only what it wrote. */
export function Changes({ thread, step, isAlone }: { thread: Thread; step: Step; isAlone: boolean }) {
  const end = thread.isFlow ? null : step.checkpoint_id;
  const [before, after] = [useValues(thread.id, end && step.parent_checkpoint_id), useValues(thread.id, end)];
  const error = before.error ?? after.error;
  const states = before.data && after.data && { before: before.data, after: after.data };
  return (
    <div className="run-part">
      <h3>{thread.isFlow ? "Outputs" : states ? "State, before and after" : "What it wrote"}</h3>
      {error && <p className="muted small">The state around it cannot be read. {messageOf(error)}</p>}
      {states && !isAlone && <p className="muted small">This includes what the steps beside it wrote to these keys.</p>}
      {step.changes.map(({ key, value }) => (
        <div key={key} className="field">
          <code>{visible(key)}</code>
          {states ? (
            <Diff text={compared(states.before.get(key), states.after.get(key)).join("\n")} />
          ) : (
            <Previewed preview={value} />
          )}
        </div>
      ))}
    </div>
  );
}
