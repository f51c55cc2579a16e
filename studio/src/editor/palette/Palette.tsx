import { PanelLeftClose, Plus } from "lucide-react";
import { useSyncExternalStore } from "react";
import { Button, Dialog, IconButton } from "../../ui";
import { searchPalette, useCanvas } from "../canvas/state";
import { isConversing, isEditable, useEditor } from "../store";
import { ComponentList } from "./ComponentList";
import "./palette.css";

const phone = matchMedia("(max-width: 720px)");
const close = () => useCanvas.setState({ isPaletteOpen: false });

function onResize(listener: () => void) {
  phone.addEventListener("change", listener);
  return () => phone.removeEventListener("change", listener);
}

/** The components that can be added: a column beside the canvas, or on a phone a dialog. */
export function Palette() {
  const isPhone = useSyncExternalStore(onResize, () => phone.matches);
  const isTalking = useEditor(isConversing);
  const isOpen = useCanvas(({ isPaletteOpen }) => isPaletteOpen ?? !(isPhone || isTalking));
  if (!useEditor(isEditable)) return null;
  if (!isOpen) {
    return (
      <div className="palette-opener">
        <Button icon={Plus} onPress={searchPalette}>
          Components
        </Button>
      </div>
    );
  }
  if (isPhone) {
    return (
      <Dialog title="Components" onClose={close}>
        <ComponentList onAdded={close} />
      </Dialog>
    );
  }
  return (
    <aside className="palette" aria-label="Components">
      <header className="palette-head row">
        <h2 className="grow">Components</h2>
        <IconButton label="Hide the components" icon={PanelLeftClose} onPress={close} />
      </header>
      <ComponentList />
    </aside>
  );
}
