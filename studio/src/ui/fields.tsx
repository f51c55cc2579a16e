import { ChevronDown } from "lucide-react";
import type { ReactNode } from "react";
import * as Aria from "react-aria-components";

type FormProps = Omit<Aria.FormProps, "onSubmit"> & { onSubmit: () => void };

/** Submitting it neither loads a page nor submits the form from which its dialog was opened. */
export function Form({ onSubmit, ...props }: FormProps) {
  return (
    <Aria.Form
      className="stack"
      {...props}
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        onSubmit();
      }}
    />
  );
}

/** With `hideLabel`, only a screen reader gets the label. */
type Labelled = { label: string; hideLabel?: boolean; help?: ReactNode };

function Around({ label, hideLabel, help, children }: Labelled & { children: ReactNode }) {
  return (
    <>
      {!hideLabel && <Aria.Label className="label">{label}</Aria.Label>}
      {children}
      {help && (
        <Aria.Text slot="description" className="muted small">
          {help}
        </Aria.Text>
      )}
      <Aria.FieldError className="field-error" />
    </>
  );
}

type TextProps = Labelled &
  Omit<Aria.TextFieldProps, "children"> & { placeholder?: string; rows?: number; mono?: boolean };

/** With `rows`, it takes several lines. */
export function TextField({ label, hideLabel, help, placeholder, rows, mono, ...props }: TextProps) {
  const box = { placeholder, className: `input ${mono ? "mono" : ""}` };
  return (
    <Aria.TextField className="field" aria-label={hideLabel ? label : undefined} {...props}>
      <Around {...{ label, hideLabel, help }}>
        {rows ? <Aria.TextArea {...box} rows={rows} /> : <Aria.Input {...box} />}
      </Around>
    </Aria.TextField>
  );
}

type SelectProps<T> = Labelled & {
  options: readonly { value: T; label: string }[];
  value: T | null;
  onChange: (value: T) => void;
  placeholder?: string;
  isDisabled?: boolean;
};

export function Select<T extends string>({ label, hideLabel, help, options, onChange, ...props }: SelectProps<T>) {
  return (
    <Aria.Select
      className="field"
      aria-label={hideLabel ? label : undefined}
      onChange={(key) => onChange(key as T)}
      {...props}
    >
      <Around {...{ label, hideLabel, help }}>
        <Aria.Button className="input select">
          <Aria.SelectValue className="clip grow" />
          <ChevronDown aria-hidden size={16} />
        </Aria.Button>
      </Around>
      <Aria.Popover className="popover">
        <Aria.ListBox className="options">
          {options.map((option) => (
            <Aria.ListBoxItem key={option.value} id={option.value} className="option">
              {option.label}
            </Aria.ListBoxItem>
          ))}
        </Aria.ListBox>
      </Aria.Popover>
    </Aria.Select>
  );
}

export function Switch({ children, ...props }: Omit<Aria.SwitchProps, "children"> & { children: ReactNode }) {
  return (
    <Aria.Switch className="switch" {...props}>
      <span className="switch-track" />
      {children}
    </Aria.Switch>
  );
}

type TickProps = { isOn: boolean; isDisabled?: boolean; onChange: (isOn: boolean) => void; children: ReactNode };

export function Tick({ isOn, isDisabled, onChange, children }: TickProps) {
  return (
    <label className="tick">
      <input type="checkbox" checked={isOn} disabled={isDisabled} onChange={({ target }) => onChange(target.checked)} />
      {children}
    </label>
  );
}

export const toggled = <T,>(all: T[], one: T, isOn: boolean) =>
  isOn ? [...all, one] : all.filter((each) => each !== one);
