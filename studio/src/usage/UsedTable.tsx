import { type Column, dollars, number, Table } from "../ui";
import type { Used } from "./days";

const AMOUNTS: Column<Used>[] = [
  { title: "Runs", isNumber: true, cell: (used) => number(used.runs) },
  { title: "Tokens in", isNumber: true, cell: (used) => number(used.input_tokens) },
  { title: "Tokens out", isNumber: true, cell: (used) => number(used.output_tokens) },
  { title: "Cost", isNumber: true, cell: (used) => dollars(used.cost) },
];

type Props<T> = { by: string; rows: T[]; nameOf: (row: T) => string };

/** `by` is what a row stands for, such as "Day". */
export function UsedTable<T extends Used>({ by, rows, nameOf }: Props<T>) {
  const columns = [{ title: by, cell: nameOf }, ...AMOUNTS];
  return <Table<T> label={`Usage by ${by.toLowerCase()}`} columns={columns} rows={rows} keyOf={nameOf} />;
}
