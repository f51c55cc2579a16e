import { counted, Status, visible } from "../ui";
import { Previewed } from "./Changes";
import { type Step, spending } from "./steps";

/** The models, tools and sub-agents that a step called. */
export function Calls({ step }: { step: Step }) {
  return (
    <div className="run-part">
      <h3>Calls</h3>
      {step.calls_left_out > 0 && (
        <p className="muted small">{counted(step.calls_left_out, "earlier call")} left out.</p>
      )}
      {step.calls.map((call, index) => (
        <details key={index} className="run-call">
          <summary>
            <code>{visible(call.name || call.category)}</code>{" "}
            <span className="muted small">
              {call.category} · {spending(call)}
            </span>{" "}
            {call.status !== "done" && <Status status={call.status} />}
          </summary>
          <div className="field">
            <p className="muted small">Called by {visible(call.actor)}</p>
            {call.args && <Previewed preview={call.args} />}
            {call.result && (
              <>
                <p className="muted small">Result</p>
                <Previewed preview={call.result} />
              </>
            )}
            {call.error && <p className="field-error">{visible(call.error)}</p>}
          </div>
        </details>
      ))}
    </div>
  );
}
