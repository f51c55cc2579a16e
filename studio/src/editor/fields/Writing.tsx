/** The frame around any long text: its editor, its facts, and a large dialog. On the canvas, its first lines. */

import { Maximize2 } from "lucide-react";
import { lazy, type ReactNode, Suspense, useId, useState } from "react";
import * as Aria from "react-aria-components";
import { counted, Dialog, Done, IconButton } from "../../ui";
import type { Language } from "./CodeEditor";
import type { Control } from "./control";
import { placesIn } from "./templates";
import { withCode } from "./withCode";

const CodeEditor = lazy(() => import("./CodeEditor"));
const MOST_PREVIEWED = 400;

type Props = {
  control: Control;
  language: Language;
  text: string;
  onChange: (text: string) => void;
  hint?: string;
  error?: string;
  /** Goes under the editor. */
  children?: ReactNode;
};

export function Writing(props: Props) {
  const { field, inline, isDisabled } = props.control;
  const [isLarge, setLarge] = useState(false);
  const close = () => setLarge(false);
  const label = `${isDisabled ? "Show" : "Edit"} ${field.title} in a large editor`;
  return (
    <>
      {inline ? (
        <Glimpse {...props} label={label} onOpen={() => setLarge(true)} />
      ) : (
        <Sheet {...props} action={<IconButton label={label} icon={Maximize2} onPress={() => setLarge(true)} />} />
      )}
      {isLarge && (
        <Dialog wide title={field.title} onClose={close} footer={<Done onPress={close} />}>
          {field.help && <p className="muted">{withCode(field.help)}</p>}
          <Sheet {...props} isLarge />
        </Dialog>
      )}
    </>
  );
}

/** Why what is typed is not in the flow yet. */
export function DraftError({ id, error }: { id?: string; error?: string }) {
  return (
    <p id={id} className="field-error fields-error" role="status">
      {error && `${error} Until then, the flow keeps the last valid value.`}
    </p>
  );
}

function Sheet({
  control,
  action,
  isLarge,
  error,
  children,
  ...editor
}: Props & { action?: ReactNode; isLarge?: true }) {
  const errorId = useId();
  return (
    <div className="fields-stack">
      <div className={`fields-sheet ${isLarge ? "large" : ""}`} data-invalid={error ? true : undefined}>
        <Suspense fallback={<div className="fields-code fields-loading muted">Loading the editor…</div>}>
          <CodeEditor
            {...editor}
            hint={editor.hint ?? ""}
            label={control.field.title}
            isDisabled={control.isDisabled}
            isInvalid={!!error}
            describedBy={`${errorId} ${control.describedBy ?? ""}`}
            takesFocus={isLarge}
          />
        </Suspense>
        <div className="fields-facts row muted small">
          <span className="grow">{counted([...editor.text].length, "character")}</span>
          {isLarge && editor.language === "python" && <span>Ctrl+] indents, Ctrl+[ outdents</span>}
          {action}
        </div>
      </div>
      <DraftError id={errorId} error={error} />
      {children}
    </div>
  );
}

function Glimpse({ language, text, hint, error, label, onOpen }: Props & { label: string; onOpen: () => void }) {
  const start = text.slice(0, MOST_PREVIEWED);
  return (
    <Aria.Button
      className={`input fields-glimpse ${language}`}
      data-invalid={error ? true : undefined}
      onPress={onOpen}
    >
      <Aria.VisuallyHidden elementType="span">{label}:</Aria.VisuallyHidden>
      <span className={`fields-lines grow ${text ? "" : "muted"}`}>
        {!text ? hint || "Empty" : language === "template" ? marked(start) : start}
      </span>
      <Maximize2 aria-hidden size={13} className="muted" />
    </Aria.Button>
  );
}

function marked(template: string): ReactNode[] {
  const places = placesIn(template);
  const pieces = places.flatMap(({ from, to }, index) => [
    template.slice(places[index - 1]?.to ?? 0, from),
    <span key={from} className="fields-variable">
      {template.slice(from, to)}
    </span>,
  ]);
  return [...pieces, template.slice(places.at(-1)?.to ?? 0)];
}
