/** The editors of short values. */

import { type ComponentProps, useId } from "react";
import { asText, number, Switch } from "../../ui";
import { type Control, type Shape, shapeOf, useDraft } from "./control";
import { Picker } from "./Picker";
import { DraftError } from "./Writing";

type BoxProps = Omit<ComponentProps<"input">, "onChange"> & {
  control: Control;
  error?: string;
  onChange: (text: string) => void;
};

function Box({ control, error, onChange, ...props }: BoxProps) {
  const errorId = useId();
  return (
    <>
      <input
        className="input"
        aria-label={control.field.title}
        aria-describedby={`${errorId} ${control.describedBy ?? ""}`}
        aria-invalid={!!error}
        autoComplete="off"
        spellCheck={false}
        readOnly={control.isDisabled}
        onChange={(event) => onChange(event.target.value)}
        {...props}
      />
      <DraftError id={errorId} error={error} />
    </>
  );
}

export function Line(control: Control) {
  return <Box control={control} value={asText(control.value)} onChange={control.onChange} />;
}

const ESCAPES: Record<string, string> = { "\\n": "\n", "\\t": "\t", "\\r": "\r", "\\\\": "\\" };

/** A line that is mostly white space, which is spelled out. */
export function Separator(control: Control) {
  const [text, , setText] = useDraft(
    control,
    () => asText(control.value).replace(/[\n\t\r\\]/g, (char) => JSON.stringify(char).slice(1, -1)),
    (typed) => typed.replace(/\\./g, (pair) => ESCAPES[pair] ?? pair),
  );
  const hint = "\\n is a new line, \\t a tab";
  return <Box control={control} className="input mono" placeholder={hint} value={text} onChange={setText} />;
}

export function Amount(control: Control) {
  const { field, value } = control;
  const [text, error, setText] = useDraft(
    control,
    () => asText(value),
    (typed) => numberIn(typed, shapeOf(field)),
  );
  const hint = `Default${field.default === null ? "" : `: ${field.default}`}`;
  return <Box {...{ control, error }} inputMode="decimal" placeholder={hint} value={text} onChange={setText} />;
}

/** The number that is typed, or none if nothing is. Throws what to do, if it does not fit. */
function numberIn(text: string, { type, minimum, maximum, exclusiveMinimum }: Shape): number | undefined {
  if (!text.trim()) return undefined;
  const value = Number(text);
  const fits = type === "integer" ? Number.isSafeInteger(value) : Number.isFinite(value);
  if (fits && value >= (minimum ?? value) && value <= (maximum ?? value) && value > (exclusiveMinimum ?? -Infinity)) {
    return value;
  }
  const bounds = [
    minimum !== undefined && ` at least ${number(minimum)}`,
    exclusiveMinimum !== undefined && ` more than ${number(exclusiveMinimum)}`,
    maximum !== undefined && ` at most ${number(maximum)}`,
  ].filter(Boolean);
  throw new Error(
    `Type a ${type === "integer" ? "whole " : ""}number${bounds.length ? " of" : ""}${bounds.join(" and")}.`,
  );
}

export function Toggle({ field, value, onChange, isDisabled, describedBy }: Control) {
  return (
    <Switch aria-label={field.title} aria-describedby={describedBy} isSelected={!!value} {...{ onChange, isDisabled }}>
      <span className="muted small">{value ? "On" : "Off"}</span>
    </Switch>
  );
}

export function Choice(control: Control) {
  const { field, value, onChange } = control;
  const choices = shapeOf(field).enum ?? [];
  return (
    <Picker
      control={control}
      shown={asText(value) || "Choose…"}
      isEmpty={value === null}
      options={choices.map((each) => ({
        label: asText(each),
        isChosen: each === value,
        onAction: () => onChange(each),
      }))}
    />
  );
}
