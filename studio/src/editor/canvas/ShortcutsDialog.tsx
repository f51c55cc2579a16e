import { Dialog } from "../../ui";
import { SHORTCUTS } from "./shortcuts";
import { useCanvas } from "./state";

const MOD = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";

export function ShortcutsDialog() {
  if (!useCanvas((canvas) => canvas.isHelpOpen)) return null;
  return (
    <Dialog title="Keyboard shortcuts" onClose={() => useCanvas.setState({ isHelpOpen: false })}>
      <dl className="canvas-shortcuts">
        {SHORTCUTS.map(({ does, keys }) => (
          <div key={does} className="row wrap">
            <dt className="grow">{does}</dt>
            {keys.map((key) => (
              <dd key={key}>
                <kbd>{key.replace("Mod", MOD)}</kbd>
              </dd>
            ))}
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
