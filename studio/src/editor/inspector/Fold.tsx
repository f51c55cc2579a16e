import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import * as Aria from "react-aria-components";

type Props = { title: string; note?: string; needsLook?: boolean; children: ReactNode };

/** It opens by itself when something in it `needsLook`, and stays open once that is mended. */
export function Fold({ title, note, needsLook = false, children }: Props) {
  const [state, setState] = useState({ isOpen: needsLook, needsLook });
  if (needsLook !== state.needsLook) setState({ isOpen: state.isOpen || needsLook, needsLook });
  return (
    <Aria.Disclosure
      className="inspector-fold"
      isExpanded={state.isOpen}
      onExpandedChange={(isOpen) => setState({ isOpen, needsLook })}
    >
      <Aria.Heading level={3}>
        <Aria.Button slot="trigger" className="row">
          <ChevronRight aria-hidden size={16} />
          {title}
          {note && <span className="muted small">{note}</span>}
        </Aria.Button>
      </Aria.Heading>
      <Aria.DisclosurePanel>{state.isOpen && <div className="inspector-fields">{children}</div>}</Aria.DisclosurePanel>
    </Aria.Disclosure>
  );
}
