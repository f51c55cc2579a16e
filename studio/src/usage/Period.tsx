import { useState } from "react";
import { ToggleButton, ToggleButtonGroup } from "react-aria-components";
import { LinkButton, Notice, Switch } from "../ui";
import { Chart } from "./Chart";
import { COST, type Day, lastDays, nameOf, RUNS, SPANS, TOKENS } from "./days";
import { UsedTable } from "./UsedTable";

export type Span = { count: number; onCount: (count: number) => void };

/** The last `count` of the days, as charts or as a table. */
export function Period({ given, count, onCount }: Span & { given: Day[] }) {
  const [asTable, setAsTable] = useState(false);
  const days = lastDays(given, count);
  const isUnused = days.every((day) => !RUNS.of(day) && !TOKENS.of(day));
  return (
    <section className="stack" aria-label="Per day">
      <div className="row wrap usage-head">
        <h2>Last {count} days</h2>
        <Switch isSelected={asTable} onChange={setAsTable}>
          As a table
        </Switch>
        <ToggleButtonGroup
          className="usage-spans"
          aria-label="Period"
          disallowEmptySelection
          selectedKeys={[count]}
          onSelectionChange={([key]) => onCount(Number(key))}
        >
          {SPANS.map((span) => (
            <ToggleButton key={span} id={span} className="button quiet compact">
              {span} days
            </ToggleButton>
          ))}
        </ToggleButtonGroup>
      </div>
      {isUnused && (
        <Notice action={<LinkButton href="/">Open a flow</LinkButton>}>
          Nothing ran in these days. Run a flow, and it is counted here.
        </Notice>
      )}
      {asTable ? (
        <UsedTable by="Day" rows={days.toReversed()} nameOf={({ day }) => nameOf(day)} />
      ) : (
        <div className="usage-cards">
          {[RUNS, TOKENS, COST].map((measure) => (
            <Chart key={measure.title} measure={measure} days={days} />
          ))}
        </div>
      )}
      <p className="muted small">Days are in UTC. A model with no known price adds tokens, but no cost.</p>
    </section>
  );
}
