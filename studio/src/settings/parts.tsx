import type { ComponentProps, ReactNode } from "react";
import { Badge, Confirm, Dialog, Done, Exact, Notice, Opens, TextField, Tick, toggled, visible } from "../ui";
import "./settings.css";

type SectionProps = { title: string; about?: ReactNode; action?: ReactNode; children?: ReactNode };

export function Section({ title, about, action, children }: SectionProps) {
  return (
    <section className="settings-section stack">
      <div className="row wrap">
        <div className="settings-about">
          <h2>{title}</h2>
          {about && <p className="muted">{about}</p>}
        </div>
        {action}
      </div>
      {children}
    </section>
  );
}

/** Stands in place of a table that has no rows. */
export function None({ children }: { children: ReactNode }) {
  return <p className="settings-none muted">{children}</p>;
}

type RemovalProps = { verb: string; what: string; onConfirm: () => Promise<unknown>; children: ReactNode };

/** A row's button that takes something away, once its consequence has been read. */
export function Removal({ verb, what, onConfirm, children }: RemovalProps) {
  return (
    <Opens small label={verb} aria-label={`${verb} ${what}`}>
      {(close) => (
        <Confirm title={`${verb} ${what}?`} verb={verb} isDanger onConfirm={onConfirm} onClose={close}>
          <p>{children}</p>
        </Confirm>
      )}
    </Opens>
  );
}

type OnceProps = { title: string; value: string; onClose: () => void; children: ReactNode };

/** A credential that the server will not give again. */
export function ShownOnce({ title, value, onClose, children }: OnceProps) {
  return (
    <Dialog title={title} onClose={onClose} footer={<Done onPress={onClose} />}>
      <Notice tone="warning">Copy it now. It is not shown again.</Notice>
      <Exact value={value} copy="Copy" />
      <p className="muted">{children}</p>
    </Dialog>
  );
}

/** Takes a credential, which the browser is not to fill in. */
export function SecretField(props: ComponentProps<typeof TextField>) {
  return <TextField type="password" autoComplete="off" spellCheck="false" mono isRequired {...props} />;
}

type ChecksProps<T> = {
  label: string;
  options: readonly { name: T; about: string }[];
  value: T[];
  onChange: (value: T[]) => void;
};

export function Checks<T extends string>({ label, options, value, onChange }: ChecksProps<T>) {
  return (
    <fieldset className="field">
      <legend className="label">{label}</legend>
      {options.map(({ name, about }) => (
        <Tick key={name} isOn={value.includes(name)} onChange={(isOn) => onChange(toggled(value, name, isOn))}>
          <span className="label settings-check">{name}</span>
          <span className="muted small">{about}</span>
        </Tick>
      ))}
    </fieldset>
  );
}

export function Badges({ names }: { names: readonly string[] }) {
  if (!names.length) return <span className="muted">None</span>;
  return (
    <span className="settings-badges row wrap">
      {names.map((name) => (
        <Badge key={name}>{visible(name)}</Badge>
      ))}
    </span>
  );
}
