import type { Schemas } from "../../api/client";
import { own } from "../../api/json";
import { Amount } from "../fields/basics";
import { change, shownFlow, useEditor } from "../store";
import { Fold } from "./Fold";

const TITLES: Record<string, string> = {
  cost: "Cost, in US dollars",
  tokens: "Tokens",
  model_calls: "Model calls",
  tool_calls: "Tool calls",
  actions: "Actions",
  steps: "Steps",
  seconds: "Seconds in all",
  model_timeout: "Seconds for a model",
  tool_timeout: "Seconds for a tool",
  depth: "Depth of agents",
  concurrency: "Calls at once",
  repeats: "Repeats of one call",
  output_retries: "Retries of an answer",
};
const FRACTIONAL = ["cost", "seconds", "model_timeout", "tool_timeout"];

function settingFor(name: string): Schemas["Setting"] {
  const schema = { type: FRACTIONAL.includes(name) ? "number" : "integer", minimum: 0 };
  const flags = { advanced: false, tweakable: false, required: false, destination: false };
  return { name, title: own(TITLES, name) ?? name, help: "", widget: "number", default: null, schema, ...flags };
}

function setLimit(name: string, amount: unknown): void {
  change((flow) => {
    const { [name]: _, ...others } = flow.limits ?? {};
    return { ...flow, limits: typeof amount === "number" ? { ...flow.limits, [name]: amount } : others };
  }, `limit ${name}`);
}

/** The budget of one run. A name that the server does not know is listed too, so that it can be cleared. */
export function Limits({ isDisabled, needsLook }: { isDisabled: boolean; needsLook: boolean }) {
  const limits = useEditor((editor) => shownFlow(editor).limits);
  const count = Object.keys(limits ?? {}).length;
  return (
    <Fold title="Limits of a run" note={count ? `${count} set` : undefined} needsLook={needsLook}>
      <p className="muted small">
        The budget of one run, across its pauses. Cost, tokens, actions and depth can only be lowered.
      </p>
      <div className="inspector-limits">
        {Object.keys({ ...TITLES, ...limits })
          .map(settingFor)
          .map((field) => (
            <div key={field.name} className="field fields-field">
              <span className="label clip">{field.title}</span>
              <Amount
                {...{ field, isDisabled }}
                place={`limit ${field.name}`}
                inline={false}
                value={own(limits, field.name) ?? null}
                onChange={(amount) => setLimit(field.name, amount)}
              />
            </div>
          ))}
      </div>
    </Fold>
  );
}
