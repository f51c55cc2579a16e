import { NodeToolbar } from "@xyflow/react";
import { CopyPlus, Group, SlidersHorizontal, Trash2 } from "lucide-react";
import { useShallow } from "zustand/react/shallow";
import { RunNode } from "../../playground/RunNode";
import { IconButton, Switch } from "../../ui";
import { inspect, useEditor } from "../store";
import { duplicateSelected, groupSelected, removeNodes } from "./commands";
import { Island } from "./Island";
import { sceneOf } from "./scene";
import { useCanvas } from "./state";
import { useView } from "./view";
import { setIsTool, useIsTool } from "./wiring";

/** What can be done with the selected nodes, above them. */
export function SelectionToolbar() {
  const ids = useEditor(useShallow((editor) => editor.selection.filter((id) => sceneOf(editor).nodes.has(id))));
  const canEdit = useEditor((editor) => editor.canEdit);
  const isPreview = useEditor(({ preview }) => !!preview);
  const isBusy = useCanvas(({ isGesturing, wire, edge }) => isGesturing || !!wire || !!edge);
  const view = useView();
  const [only] = ids.length === 1 ? ids : [];
  if (isBusy || isPreview || !(only || (canEdit && ids.length))) return null;
  return (
    <NodeToolbar nodeId={ids} isVisible offset={14}>
      <Island className="canvas-bar">
        {only ? <ForOne key={only} id={only} /> : <IconButton label="Group" icon={Group} onPress={groupSelected} />}
        {canEdit && <IconButton label="Duplicate" icon={CopyPlus} onPress={() => duplicateSelected(view)} />}
        {canEdit && <IconButton label="Delete" icon={Trash2} onPress={removeNodes} />}
      </Island>
    </NodeToolbar>
  );
}

function ForOne({ id }: { id: string }) {
  const component = useCanvas(({ components }) => components.get(id));
  const canEdit = useEditor((editor) => editor.canEdit);
  const isTool = useIsTool(id);
  return (
    <>
      {canEdit && component?.is_tool && (
        <Switch isSelected={isTool} onChange={(isOn) => setIsTool(id, isOn)}>
          Tool
        </Switch>
      )}
      {component && component.category !== "canvas" && <RunNode id={id} />}
      <IconButton label="Details" icon={SlidersHorizontal} onPress={() => inspect(id)} />
    </>
  );
}
