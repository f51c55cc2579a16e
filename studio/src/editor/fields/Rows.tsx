/** The frames of values that have several parts. */

import { Pencil, Plus, X } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import * as Aria from "react-aria-components";
import { flushSync } from "react-dom";
import { Button, Dialog, Done, IconButton } from "../../ui";
import { type Control, useDraft } from "./control";
import { DraftError } from "./Writing";
import { withCode } from "./withCode";

type FoldedProps = { control: Control; names: string[]; isInvalid?: boolean; children: ReactNode };

/** On the canvas there is only a line of `names`, which opens the editor in a dialog. */
export function Folded({ control: { field, inline, describedBy }, names, isInvalid, children }: FoldedProps) {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  const summary = names.join(", ") || "None";
  const editor = (
    <fieldset className="fields-stack" aria-label={field.title} aria-describedby={describedBy}>
      {children}
    </fieldset>
  );
  if (!inline) return editor;
  return (
    <>
      <Aria.Button
        className="input select"
        aria-label={`${field.title}: ${summary}`}
        data-invalid={isInvalid || undefined}
        onPress={() => setOpen(true)}
      >
        <span className={`clip grow ${names.length ? "" : "muted"}`}>{summary}</span>
        <Pencil aria-hidden size={13} className="muted" />
      </Aria.Button>
      {isOpen && (
        <Dialog title={field.title} onClose={close} footer={<Done onPress={close} />}>
          {field.help && <p className="muted">{withCode(field.help)}</p>}
          {editor}
        </Dialog>
      )}
    </>
  );
}

/** `label` is the row's own, such as "Header 2". */
export type RowProps<T> = { row: T; label: string; edit: (part: Partial<T>) => void };

type RowsProps<T> = {
  control: Control;
  noun: string;
  blank: T;
  show: () => T[];
  /** It gets the rows that have a name. */
  parse: (rows: T[]) => unknown;
  children: (props: RowProps<T>) => ReactNode;
};

/** Rows with names that differ. One that is still as it was added is not in the value. */
export function Rows<T extends { name: string }>({ control, noun, blank, show, parse, children }: RowsProps<T>) {
  const frame = useRef<HTMLDivElement>(null);
  const [rows, error, setRows] = useDraft(control, show, (typed) => {
    const filled = typed.filter((row) => JSON.stringify(row) !== JSON.stringify(blank));
    if (filled.some(({ name }) => !name.trim())) throw new Error(`Give each ${noun.toLowerCase()} a name.`);
    const twice = filled.find(({ name }, index) => filled.findIndex((row) => row.name === name) < index);
    if (twice) throw new Error(`“${twice.name}” is there twice. Change one.`);
    return filled.length ? parse(filled) : undefined;
  });
  const setAndFocus = (next: T[], selector: string) => {
    flushSync(() => setRows(next));
    frame.current?.querySelector<HTMLElement>(selector)?.focus();
  };
  const lines = rows.map((row, index) => ({ row, index, label: `${noun} ${index + 1}` }));
  return (
    <Folded control={control} names={rows.map(({ name }) => name).filter(Boolean)} isInvalid={!!error}>
      <div ref={frame} className="fields-stack fields-rows">
        {lines.map(({ row, index, label }) => (
          <div key={label} className="fields-row">
            {children({ row, label, edit: (part) => setRows(rows.with(index, { ...row, ...part })) })}
            {!control.isDisabled && (
              <IconButton
                label={`Remove ${label.toLowerCase()}`}
                icon={X}
                onPress={() => setAndFocus(rows.toSpliced(index, 1), ":scope > button")}
              />
            )}
          </div>
        ))}
        <DraftError error={error} />
        <Button
          small
          icon={Plus}
          isDisabled={control.isDisabled}
          onPress={() => setAndFocus([...rows, blank], ".fields-row:last-of-type input")}
        >
          Add {noun.toLowerCase()}
        </Button>
      </div>
    </Folded>
  );
}
