import type { ReactNode } from "react";
import { Confirm, TextField } from "../ui";

type Props = { title: string; onPurge: () => Promise<unknown>; onClose: () => void; children: ReactNode };

const WORD = "purge";

/** A question whose answer must be typed, for what destroys a key. */
export function Purge({ onPurge, children, ...dialog }: Props) {
  return (
    <Confirm {...dialog} verb="Purge" isDanger onConfirm={onPurge}>
      <p>{children} This cannot be undone.</p>
      <TextField
        label={`Type “${WORD}” to confirm`}
        autoFocus
        autoComplete="off"
        validate={(typed) => (typed.trim().toLowerCase() === WORD ? null : `Type “${WORD}”, or cancel.`)}
      />
    </Confirm>
  );
}
