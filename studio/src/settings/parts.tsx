/** What the tabs of the settings are made of. */

import { Check } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";
import * as Aria from "react-aria-components";
import { Badge, Button, Confirm, Dialog, Exact, Notice, TextField, visible } from "../ui";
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

type OpensProps = Omit<ComponentProps<typeof Button>, "children"> & {
  label: string;
  children: (close: () => void) => ReactNode;
};

/** A button, and the dialog that it opens. Whatever was typed there is gone once that closes. */
export function Opens({ label, children, ...button }: OpensProps) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button {...button} onPress={() => setOpen(true)}>
        {label}
      </Button>
      {isOpen && children(() => setOpen(false))}
    </>
  );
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
  const done = (
    <Button variant="primary" onPress={onClose}>
      Done
    </Button>
  );
  return (
    <Dialog title={title} onClose={onClose} footer={done}>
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
    <Aria.CheckboxGroup className="field" value={value} onChange={(names) => onChange(names as T[])}>
      <Aria.Label className="label">{label}</Aria.Label>
      {options.map(({ name, about }) => (
        <Aria.Checkbox key={name} value={name} className="settings-check">
          <span className="settings-box">
            <Check aria-hidden size={12} strokeWidth={3} />
          </span>
          <span className="label">{name}</span>
          <span className="muted small">{about}</span>
        </Aria.Checkbox>
      ))}
    </Aria.CheckboxGroup>
  );
}

export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="settings-facts">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt className="muted">{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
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
