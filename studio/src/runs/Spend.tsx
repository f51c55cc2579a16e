import { Label, Meter } from "react-aria-components";
import { counted, dollars, duration, number, Track } from "../ui";
import type { Run } from "./steps";

const BUDGETS = [
  ["cost", "Cost", dollars],
  ["tokens", "Tokens", number],
  ["model_calls", "Model calls", number],
  ["tool_calls", "Tool calls", number],
  ["actions", "Actions", number],
  ["steps", "Steps", number],
  ["seconds", "Time", duration],
] as const;

/** What a run has used of each of its limits. */
export function Spend({ run: { usage, limits } }: { run: Run }) {
  return (
    <>
      <div className="run-meters">
        {BUDGETS.map(([name, label, write]) => {
          const [used, limit = 0] = [usage[name], limits[name]];
          const text = `${write(used)} of ${write(limit)}`;
          return (
            <Meter key={name} className="run-meter small" value={used} maxValue={limit} valueLabel={text}>
              {({ percentage }) => (
                <>
                  <Label>{label}</Label>
                  <span className="muted">{text}</span>
                  <Track share={percentage / 100} />
                </>
              )}
            </Meter>
          );
        })}
      </div>
      {usage.unpriced_calls > 0 && (
        <p className="muted small">
          The cost leaves out {counted(usage.unpriced_calls, "model call")} with no known price.
        </p>
      )}
    </>
  );
}
