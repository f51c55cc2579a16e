/** The canvas's keys. One table serves both the listener and the help. */

import { useEffect } from "react";
import { isEditable, redo, undo, useEditor } from "../store";
import { duplicateSelected, groupSelected, removeSelected, selectAll } from "./commands";
import { tidy } from "./layout";
import { searchPalette, select, useCanvas } from "./state";
import { useView, type View } from "./view";
import { dropWire } from "./wiring";

/** One with no `run` is the browser's or React Flow's, and is here for the help. "Mod" is Ctrl or ⌘. */
type Shortcut = { does: string; keys: string[]; edits?: boolean; isGeneral?: boolean; run?: (view: View) => void };

export const SHORTCUTS: Shortcut[] = [
  { does: "Search the components", keys: ["/"], edits: true, run: searchPalette },
  { does: "Open a node, or connect from a port", keys: ["Enter"] },
  { does: "Move the selection", keys: ["Arrows"] },
  { does: "Select several", keys: ["Shift+Click", "Shift+Drag"] },
  { does: "Select all", keys: ["Mod+A"], run: selectAll },
  { does: "Stop connecting, or select nothing", keys: ["Escape"], run: backOut },
  { does: "Copy, cut, paste", keys: ["Mod+C", "Mod+X", "Mod+V"] },
  { does: "Duplicate", keys: ["Mod+D"], edits: true, run: duplicateSelected },
  { does: "Delete", keys: ["Delete", "Backspace"], edits: true, run: removeSelected },
  { does: "Group", keys: ["Mod+G"], edits: true, run: groupSelected },
  { does: "Undo", keys: ["Mod+Z"], edits: true, isGeneral: true, run: undo },
  { does: "Redo", keys: ["Mod+Shift+Z", "Mod+Y"], edits: true, isGeneral: true, run: redo },
  { does: "Tidy the layout", keys: ["Shift+L"], edits: true, run: tidy },
  { does: "Fit the flow in view", keys: ["F"], run: (view) => view.fit() },
  { does: "Show these shortcuts", keys: ["?"], run: () => useCanvas.setState({ isHelpOpen: true }) },
];

function backOut(): void {
  if (useCanvas.getState().wire) dropWire();
  else select([]);
}

const hasFocus = (selector: string) => !!document.activeElement?.closest(selector);

/** A text field, a dialog or a menu keeps all keys to itself. The side panel and a node's fields keep most. */
export function isForCanvas(isGeneral = false): boolean {
  if (hasFocus("input:not([type=checkbox]), textarea, [contenteditable], [role=dialog], .popover")) return false;
  return isGeneral || !hasFocus(".editor-panel, .canvas-fields");
}

function nameOf({ key = "", ctrlKey, metaKey, shiftKey, altKey }: KeyboardEvent): string {
  const isLetter = /^[a-z]$/i.test(key);
  const held = [(ctrlKey || metaKey) && "Mod", altKey && "Alt", shiftKey && isLetter && "Shift"];
  return [...held.filter(Boolean), isLetter ? key.toUpperCase() : key].join("+");
}

export function useShortcuts(): void {
  const view = useView();
  useEffect(() => {
    const heed = (event: KeyboardEvent) => {
      const { run, edits, isGeneral } = SHORTCUTS.find(({ keys }) => keys.includes(nameOf(event))) ?? {};
      if (!run || !isForCanvas(isGeneral) || (edits && !isEditable(useEditor.getState()))) return;
      event.preventDefault();
      run(view);
    };
    // In the capture phase, since a button that has the focus keeps keys from bubbling.
    document.addEventListener("keydown", heed, true);
    return () => document.removeEventListener("keydown", heed, true);
  }, [view]);
}
