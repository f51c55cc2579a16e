import type { KeyboardEvent, ReactNode } from "react";

/** The canvas must still hear that Shift is held, or the next drag would pan instead of selecting. */
function keepKey(event: KeyboardEvent): void {
  if (!(event.ctrlKey || event.metaKey || event.key === "Shift")) event.stopPropagation();
}

/** Controls within a node. Using them, or what they open, does not drag, move or open the node. */
export function Island({ className, children }: { className: string; children: ReactNode }) {
  return (
    <div
      role="none"
      className={`nodrag nopan ${className}`}
      onClick={(event) => event.stopPropagation()}
      onKeyDown={keepKey}
    >
      {children}
    </div>
  );
}
