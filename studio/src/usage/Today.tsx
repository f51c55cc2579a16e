import { Label, Meter } from "react-aria-components";
import type { Schemas } from "../api/client";
import { Track } from "../ui";
import { COST, lastDays, type Measure, TOKENS, total } from "./days";

export function Today({ usage }: { usage: Schemas["UserUsage"] }) {
  const today = total(lastDays(usage.days, 1));
  return (
    <section className="stack" aria-label="Today">
      <div>
        <h2>Today</h2>
        <p className="muted">The caps start anew at midnight UTC. An admin can change yours.</p>
      </div>
      <div className="usage-cards">
        <Cap measure={COST} used={COST.of(today)} cap={usage.daily_cost} />
        <Cap measure={TOKENS} used={TOKENS.of(today)} cap={usage.daily_tokens} />
      </div>
    </section>
  );
}

function Cap({ measure: { title, write }, used, cap }: { measure: Measure; used: number; cap: number }) {
  const share = used >= cap ? 1 : used / cap;
  return (
    <Meter className="card usage-cap" value={share} maxValue={1} valueLabel={`${write(used)} of ${write(cap)}`}>
      <Label className="muted">{title} today</Label>
      <p>
        <span className="usage-figure">{write(used)}</span> <span className="muted">of {write(cap)}</span>
      </p>
      <Track share={share} />
      <p className="muted small">
        {share === 1 ? "The cap is reached, so no run starts until midnight UTC." : `${write(cap - used)} left`}
      </p>
    </Meter>
  );
}
