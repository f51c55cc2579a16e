/** The editors of lists and mappings: texts, headers, a custom node's ports, and a model's columns. */

import { isObject, isText } from "../../api/json";
import { Select, TextField, Tick, toggled } from "../../ui";
import { useCatalog } from "../catalog";
import { type Control, type NodeControl, type Shape, shapeOf } from "./control";
import { Folded, type RowProps, Rows } from "./Rows";
import { lostInputs } from "./templates";

const optionsOf = (shape?: Shape) => (shape?.enum ?? []).map(String).map((value) => ({ value, label: value }));
const pairsOf = (mapping: unknown) =>
  Object.entries((mapping ?? {}) as Record<string, string>).map(([name, value]) => ({ name, value }));
const mappingOf = (rows: { name: string; value: string }[]) =>
  Object.fromEntries(rows.map(({ name, value }) => [name, value]));

type CellProps = {
  control: Control;
  label: string;
  placeholder?: string;
  value: string;
  onChange: (text: string) => void;
};

function Cell({ control, ...props }: CellProps) {
  return <TextField hideLabel isReadOnly={control.isDisabled} autoComplete="off" {...props} />;
}

function NameCell({ control, row, label, edit }: { control: Control } & RowProps<{ name: string }>) {
  return (
    <Cell
      control={control}
      label={`${label} name`}
      placeholder="Name"
      value={row.name}
      onChange={(name) => edit({ name })}
    />
  );
}

const NOUNS: Record<string, string> = { approvers: "Approver", choices: "Choice", only: "Tool" };

export function List(control: Control) {
  return (
    <Rows
      control={control}
      noun={NOUNS[control.field.name] ?? "Item"}
      blank={{ name: "" }}
      show={() => ((control.value ?? []) as string[]).map((name) => ({ name }))}
      parse={(rows) => rows.map(({ name }) => name)}
    >
      {({ row, label, edit }) => <Cell {...{ control, label }} value={row.name} onChange={(name) => edit({ name })} />}
    </Rows>
  );
}

/** Any number of a few fixed choices. */
export function Several(control: Control) {
  const chosen = (control.value ?? []) as string[];
  return (
    <Folded control={control} names={chosen}>
      <div className="fields-ticks">
        {optionsOf(shapeOf(control.field).items).map(({ value }) => (
          <Tick
            key={value}
            isOn={chosen.includes(value)}
            isDisabled={control.isDisabled}
            onChange={(isOn) => control.onChange(toggled(chosen, value, isOn))}
          >
            {value}
          </Tick>
        ))}
      </div>
    </Folded>
  );
}

export function Pairs(control: Control) {
  const noun = control.field.name === "headers" ? "Header" : "Entry";
  return (
    <Rows {...{ control, noun }} blank={{ name: "", value: "" }} show={() => pairsOf(control.value)} parse={mappingOf}>
      {({ row, label, edit }) => (
        <>
          <NameCell {...{ control, row, label, edit }} />
          <Cell
            control={control}
            label={`${label} value`}
            placeholder="Value"
            value={row.value}
            onChange={(value) => edit({ value })}
          />
        </>
      )}
    </Rows>
  );
}

export function Ports(control: NodeControl) {
  const { node, field, value, isDisabled } = control;
  const blank = useCatalog().get(node.type);
  const kinds = optionsOf(shapeOf(field).additionalProperties as Shape);
  const areInputs = field.name === "inputs";
  const onChange = (ports: unknown) =>
    control.onChange(ports, areInputs ? lostInputs(blank, Object.keys(value ?? {}), Object.keys(ports ?? {})) : []);
  return (
    <Rows
      control={{ ...control, onChange }}
      noun={areInputs ? "Input" : field.name === "outputs" ? "Output" : "Entry"}
      blank={{ name: "", value: kinds[0]?.value ?? "" }}
      show={() => pairsOf(value)}
      parse={mappingOf}
    >
      {({ row, label, edit }) => (
        <>
          <NameCell {...{ control, row, label, edit }} />
          <Select
            hideLabel
            label={`${label} kind`}
            options={kinds}
            value={row.value}
            isDisabled={isDisabled}
            onChange={(kind) => edit({ value: kind })}
          />
        </>
      )}
    </Rows>
  );
}

const COLUMN = { name: "", type: "text", description: "", choices: "", is_list: false, is_optional: false };
type Column = typeof COLUMN;
type StoredColumn = Partial<Omit<Column, "choices">> & { choices?: string[] };

export function isColumn(value: unknown): boolean {
  if (!isObject(value)) return false;
  const { choices = [], ...rest } = value;
  const fits = ([key, part]: [string, unknown]) => typeof part === typeof COLUMN[key as keyof Column];
  return Array.isArray(choices) && choices.every(isText) && Object.entries(rest).every(fits);
}

/** A line for each choice, since a choice can have a comma in it. */
const shownColumn = (column: StoredColumn): Column => ({
  ...COLUMN,
  ...column,
  choices: column.choices?.join("\n") ?? "",
});

/** What is as the server would assume is left out, as it is in a file that a person wrote. */
function storedColumn(column: Column): StoredColumn {
  const choices = column.choices.split("\n").filter((choice) => choice.trim());
  const said = Object.entries({ ...column, choices: choices.length > 0 && choices }).filter(([, value]) => value);
  return Object.fromEntries(said);
}

export function Columns(control: Control) {
  const { field, value, isDisabled } = control;
  const types = optionsOf(shapeOf(field).$defs?.Column?.properties?.type);
  return (
    <Rows
      control={control}
      noun="Column"
      blank={COLUMN}
      show={() => ((value ?? []) as StoredColumn[]).map(shownColumn)}
      parse={(rows) => rows.map(storedColumn)}
    >
      {({ row, label, edit }) => (
        <fieldset className="fields-column" aria-label={label}>
          <NameCell {...{ control, row, label, edit }} />
          <Select
            hideLabel
            label={`${label} type`}
            options={types}
            value={row.type}
            isDisabled={isDisabled}
            onChange={(type) => edit({ type })}
          />
          <Cell
            control={control}
            label={`${label} description`}
            placeholder="What the model is to put here"
            value={row.description}
            onChange={(description) => edit({ description })}
          />
          <TextField
            hideLabel
            label={`${label} choices`}
            placeholder="Only these values, one on each line"
            rows={row.choices.split("\n").length}
            value={row.choices}
            isReadOnly={isDisabled}
            onChange={(choices) => edit({ choices })}
          />
          <div className="fields-ticks">
            <Tick isOn={row.is_list} isDisabled={isDisabled} onChange={(is_list) => edit({ is_list })}>
              A list
            </Tick>
            <Tick isOn={row.is_optional} isDisabled={isDisabled} onChange={(is_optional) => edit({ is_optional })}>
              Optional
            </Tick>
          </div>
        </fieldset>
      )}
    </Rows>
  );
}
