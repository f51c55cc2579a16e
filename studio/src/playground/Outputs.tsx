/** The values at a node's outputs. */

import { isObject, own, type Values } from "../api/json";
import { useComponent } from "../editor/catalog";
import type { FlowNode } from "../editor/flow";
import { asText, Badge, counted, Exact, number, Table, visible } from "../ui";
import { type Message, textOf } from "./protocol";

const MOST_ROWS = 50;
const MOST_COLUMNS = 8;

export function Outputs({ node, values }: { node: FlowNode; values: Values }) {
  const ports = useComponent(node)?.outputs;
  if (!Object.keys(values).length) return <p className="muted">It ran, and gave nothing.</p>;
  return Object.entries(values).map(([name, value]) => {
    const { title = name, kind } = ports?.find((port) => port.name === name) ?? {};
    return (
      <section key={name} className="field" aria-label={title}>
        <h3 className="row">
          {title}
          {kind && kind !== title.toLowerCase() && <Badge>{kind}</Badge>}
        </h3>
        <Value title={title} value={value} />
      </section>
    );
  });
}

function Value({ title, value }: { title: string; value: unknown }) {
  if (isTable(value)) return <Rows title={title} rows={value} />;
  if (!isLarge(value)) return <Exact value={isMessage(value) ? textOf(value) : value} copy={`Copy ${title}`} />;
  return (
    <>
      <Exact value={value.preview} />
      <p className="muted small">The start of about {counted(value.size, "character")}. The rest is not stored.</p>
    </>
  );
}

function Rows({ title, rows }: { title: string; rows: Values[] }) {
  const shown = rows.slice(0, MOST_ROWS);
  const names = [...new Set(shown.flatMap(Object.keys))];
  if (names.length > MOST_COLUMNS) return <Exact value={rows} copy={`Copy ${title}`} />;
  const columns = names.map((name) => ({ title: visible(name), cell: (row: Values) => cellOf(row, name) }));
  return (
    <>
      <Table label={title} columns={columns} rows={shown} keyOf={(_, index) => String(index)} />
      <p className="muted small">
        {shown.length < rows.length && `The first ${number(shown.length)} of `}
        {counted(rows.length, "row")}
      </p>
    </>
  );
}

function cellOf(row: Values, name: string): string {
  const value = own(row, name);
  return value === null ? "null" : visible(asText(value));
}

const isTable = (value: unknown): value is Values[] =>
  Array.isArray(value) && value.length > 0 && value.every(isObject);
const isMessage = (value: unknown): value is Message =>
  isObject(value) && "response_metadata" in value && typeof value.content === "string";
const isLarge = (value: unknown): value is { size: number; preview: string } =>
  isObject(value) && Object.keys(value).join() === "size,preview" && typeof value.size === "number";
