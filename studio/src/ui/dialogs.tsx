import { X } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";
import * as Aria from "react-aria-components";
import { messageOf } from "../api/client";
import { Button, IconButton } from "./buttons";
import { Form } from "./fields";
import { Notice } from "./states";

type DialogProps = { title: string; onClose: () => void; wide?: boolean; footer?: ReactNode; children: ReactNode };

/** It is open for as long as it is rendered. */
export function Dialog({ title, onClose, wide, footer, children }: DialogProps) {
  return (
    <Aria.ModalOverlay isOpen isDismissable onOpenChange={onClose} className="scrim">
      <Aria.Modal className={`modal ${wide ? "wide" : ""}`}>
        <Aria.Dialog className="dialog">
          <div className="dialog-head row">
            <Aria.Heading slot="title" level={2} className="grow">
              {title}
            </Aria.Heading>
            <IconButton label="Close" icon={X} onPress={onClose} />
          </div>
          <div className="dialog-body stack">{children}</div>
          {footer && <div className="dialog-foot row wrap">{footer}</div>}
        </Aria.Dialog>
      </Aria.Modal>
    </Aria.ModalOverlay>
  );
}

/** The footer of a dialog that has nothing to confirm. */
export function Done({ onPress }: { onPress: () => void }) {
  return (
    <Button variant="primary" onPress={onPress}>
      Done
    </Button>
  );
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

type ConfirmProps = Omit<DialogProps, "footer"> & {
  verb: string;
  isDanger?: boolean;
  onConfirm: () => Promise<unknown>;
};

/** A question or a short form. It closes once `onConfirm` has worked, and else shows why that did not. */
export function Confirm({ verb, isDanger, onConfirm, children, ...dialog }: ConfirmProps) {
  const [state, setState] = useState<{ isPending?: boolean; error?: unknown }>({});
  const confirm = () => {
    setState({ isPending: true });
    onConfirm().then(dialog.onClose, (error) => setState({ error }));
  };
  return (
    <Dialog {...dialog}>
      <Form onSubmit={confirm}>
        {children}
        {state.error !== undefined && <Notice tone="danger">{messageOf(state.error)}</Notice>}
        <div className="form-foot row">
          <Button onPress={dialog.onClose}>Cancel</Button>
          <Button type="submit" variant={isDanger ? "danger" : "primary"} isPending={state.isPending}>
            {verb}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}
