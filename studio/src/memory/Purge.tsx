import { Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { Confirm, Opens, TextField } from "../ui";

type Props = { label: string; title: string; onPurge: () => Promise<unknown>; children: ReactNode };

const WORD = "purge";

/** A button that destroys a key, once a word has been typed. */
export function Purge({ label, title, onPurge, children }: Props) {
  return (
    <Opens icon={Trash2} label={label}>
      {(close) => (
        <Confirm title={title} verb="Purge" isDanger onConfirm={onPurge} onClose={close}>
          <p>{children} This cannot be undone.</p>
          <TextField
            label={`Type “${WORD}” to confirm`}
            autoFocus
            autoComplete="off"
            validate={(typed) => (typed.trim().toLowerCase() === WORD ? null : `Type “${WORD}”, or cancel.`)}
          />
        </Confirm>
      )}
    </Opens>
  );
}
