import { Panel, useReactFlow } from "@xyflow/react";
import { Keyboard, Maximize, Network, StickyNote, ZoomIn, ZoomOut } from "lucide-react";
import { IconButton } from "../../ui";
import { useCatalog } from "../catalog";
import { isEditable, useEditor } from "../store";
import { addNode } from "./commands";
import { tidy } from "./layout";
import { checkOf } from "./scene";
import { useCanvas } from "./state";
import { useView } from "./view";

export function Controls() {
  const { zoomIn, zoomOut } = useReactFlow();
  const view = useView();
  const canEdit = useEditor(isEditable);
  const note = useCatalog().get("note");
  return (
    <Panel position="bottom-left" className="canvas-controls">
      <div className="canvas-bar">
        <IconButton label="Zoom out" icon={ZoomOut} onPress={() => zoomOut()} />
        <IconButton label="Zoom in" icon={ZoomIn} onPress={() => zoomIn()} />
        <IconButton label="Fit the flow in view" icon={Maximize} onPress={view.fit} />
        {canEdit && <IconButton label="Tidy the layout" icon={Network} onPress={() => tidy(view)} />}
        {canEdit && note && (
          <IconButton label="Add a note" icon={StickyNote} onPress={() => addNode(note, view.area())} />
        )}
        <IconButton
          label="Keyboard shortcuts"
          icon={Keyboard}
          onPress={() => useCanvas.setState({ isHelpOpen: true })}
        />
      </div>
      <Legend />
    </Panel>
  );
}

function Legend() {
  const isNeeded = useEditor((editor) => checkOf(editor)?.risk.edges.some((edge) => edge.untrusted || edge.private));
  if (!isNeeded) return null;
  return (
    <ul className="canvas-bar canvas-legend" aria-label="What edges carry">
      <li>
        <svg aria-hidden="true" className="canvas-link" data-untrusted>
          <path className="canvas-link-line" d="M0 6h26" />
        </svg>
        Untrusted
      </li>
      <li>
        <svg aria-hidden="true" className="canvas-link">
          <path className="canvas-link-halo" d="M0 6h26" />
          <path className="canvas-link-line" d="M0 6h26" />
        </svg>
        Private
      </li>
    </ul>
  );
}
