import type { KeyboardEvent, ReactNode } from "react";

const keepKey = (event: KeyboardEvent) => event.ctrlKey || event.metaKey || event.stopPropagation();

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
