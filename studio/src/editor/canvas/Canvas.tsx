import { Background, ReactFlow, type ReactFlowProps, SelectionMode, useViewportStore } from "@xyflow/react";
import { Workflow } from "lucide-react";
import { type KeyboardEvent, useEffect } from "react";
import { Empty } from "../../ui";
import { isEditable, useEditor } from "../store";
import { Card } from "./Card";
import { ConnectBar } from "./ConnectBar";
import { Controls } from "./Controls";
import { useClipboard } from "./clipboard";
import { openNode } from "./commands";
import { useDropping } from "./dropping";
import { groupOfFrame, onNodesChange, useElements } from "./elements";
import { GroupFrame } from "./GroupFrame";
import { Link, openEdge } from "./Link";
import { usePlacing } from "./layout";
import { Note } from "./Note";
import { Overview } from "./Overview";
import { SelectionToolbar } from "./SelectionToolbar";
import { ShortcutsDialog } from "./ShortcutsDialog";
import { sceneOf } from "./scene";
import { useShortcuts } from "./shortcuts";
import { select, useCanvas } from "./state";
import { useFollowing } from "./view";
import { useWireDragging } from "./wireDragging";
import { dropWire } from "./wiring";
import "@xyflow/react/dist/base.css";
import "./canvas.css";

/** Below this, small text cannot be read, and painting it would slow a large flow down. */
const FAR_ZOOM = 0.3;

const beginGesture = () => useCanvas.setState({ isGesturing: true });
const endGesture = () => useCanvas.setState({ isGesturing: false });

function onKeyDown({ key, target, shiftKey }: KeyboardEvent): void {
  if (key !== "Enter" || shiftKey || !(target instanceof Element)) return;
  const id = target.getAttribute("data-id") ?? "";
  if (target.matches(".react-flow__node")) openNode(id);
  if (target.matches(".react-flow__edge")) openEdge(id);
}

const FIXED: ReactFlowProps = {
  nodeTypes: { card: Card, note: Note, frame: GroupFrame },
  edgeTypes: { link: Link },
  minZoom: 0.1,
  maxZoom: 1.5,
  connectionRadius: 28,
  connectOnClick: false,
  zoomOnDoubleClick: false,
  deleteKeyCode: null,
  multiSelectionKeyCode: ["Shift", "Meta", "Control"],
  selectionMode: SelectionMode.Partial,
  onNodesChange,
  onKeyDown,
  onNodeDragStart: beginGesture,
  onNodeDragStop: endGesture,
  onSelectionStart: beginGesture,
  onSelectionEnd: endGesture,
  onNodeClick: ({ shiftKey, metaKey, ctrlKey }, { id }) => {
    if (!(shiftKey || metaKey || ctrlKey || groupOfFrame(id))) openNode(id);
  },
  onEdgeClick: (_, { id }) => openEdge(id),
  onPaneClick: () => {
    dropWire();
    select([]);
  },
};

const OVERLAYS = (
  <>
    <Background gap={20} size={1.5} />
    <SelectionToolbar />
    <ConnectBar />
    <Controls />
    <Overview />
  </>
);

export function Canvas() {
  const canEdit = useEditor(isEditable);
  const isEmpty = useEditor((editor) => sceneOf(editor).nodes.size === 0);
  const isFar = useViewportStore(({ transform: [, , zoom] }) => zoom < FAR_ZOOM);
  // After an undo, say, the port that a wire hangs from may be gone.
  useEffect(() => useEditor.subscribe((now, before) => sceneOf(now) !== sceneOf(before) && dropWire()), []);
  usePlacing();
  useFollowing();
  useShortcuts();
  useClipboard();
  return (
    <section className="canvas" aria-label="Canvas" data-far={isFar || undefined} {...useDropping()}>
      <Graph canEdit={canEdit} />
      {isEmpty && (
        <div className="canvas-empty">
          <Empty title="This flow is empty" icon={Workflow}>
            {canEdit
              ? "Add a Chat input, an Agent and a Chat output from the components, and connect them. Or drop a flow's file here."
              : "Its editors have not added anything yet."}
          </Empty>
        </div>
      )}
      <ShortcutsDialog />
    </section>
  );
}

/** The only part that is drawn again for each frame of a drag. */
function Graph({ canEdit }: { canEdit: boolean }) {
  return (
    <ReactFlow {...FIXED} {...useElements()} nodesDraggable={canEdit} nodesConnectable={canEdit} {...useWireDragging()}>
      {OVERLAYS}
    </ReactFlow>
  );
}
