import type { ReactNode } from "react";
import { Button, Select, Switch, TextField } from "../ui";
import { type Filters, isNarrowed, type Kinds, UNFILTERED } from "./filters";

type Props = {
  filters: Filters;
  onChange: (filters: Filters) => void;
  kinds: Kinds;
  inThreads?: boolean;
  children: ReactNode;
};

/** `children` are what can be done with the result. */
export function FilterBar({ filters, onChange, kinds, inThreads, children }: Props) {
  const field = (name: Exclude<keyof Filters, "models">) => ({
    value: filters[name],
    onChange: (value: string) => onChange({ ...filters, [name]: value }),
  });
  const options = [UNFILTERED.kind, ...Object.keys(kinds)].map((kind) => ({ value: kind, label: kind }));
  return (
    <search className="audit-filters">
      <Select label="Kind" options={options} {...field("kind")} />
      {inThreads && (
        <>
          <TextField label="User" placeholder="Exact id" {...field("user")} />
          <TextField label="Thread" placeholder="Exact id" {...field("thread")} />
          <TextField label="Tool" placeholder="Exact name" {...field("tool")} />
        </>
      )}
      <TextField label="From" type="date" {...field("from")} />
      <TextField label="To" type="date" {...field("to")} />
      <div className="row wrap audit-actions">
        {inThreads && (
          <Switch isSelected={filters.models} onChange={(models) => onChange({ ...filters, models })}>
            Model calls
          </Switch>
        )}
        {isNarrowed(filters) && (
          <Button variant="quiet" onPress={() => onChange(UNFILTERED)}>
            Clear the filters
          </Button>
        )}
        {children}
      </div>
    </search>
  );
}
