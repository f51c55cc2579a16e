import { ArrowLeft, Redo2, Undo2 } from "lucide-react";
import { useEffect } from "react";
import { useLocation } from "wouter";
import { ImportDialog } from "../../home/importing";
import { toTry } from "../../home/library";
import { IconButton } from "../../ui";
import { redo, undo, useEditor } from "../store";
import { FlowMenu } from "./FlowMenu";
import { FlowName } from "./FlowName";
import { PanelButtons } from "./PanelButtons";
import { SaveState } from "./SaveState";
import { SaveTrouble } from "./SaveTrouble";
import "./toolbar.css";

/** The bar above the canvas. On a phone it has two rows. */
export function Toolbar() {
  const navigate = useLocation()[1];
  const canEdit = useEditor((state) => state.canEdit);
  const canUndo = useEditor((state) => state.past.length > 0 && !state.preview);
  const canRedo = useEditor((state) => state.future.length > 0 && !state.preview);
  const id = useEditor((state) => state.stored.flow_id);
  useEffect(() => {
    if (toTry.delete(id)) useEditor.setState({ panel: "playground" });
  }, [id]);
  return (
    <header className="toolbar-area">
      <div className="toolbar">
        <div className="toolbar-flow">
          <IconButton label="Back to flows" icon={ArrowLeft} onPress={() => navigate("/")} />
          <FlowName />
          <SaveState />
        </div>
        {canEdit && (
          <div className="toolbar-history">
            <IconButton label="Undo" icon={Undo2} isDisabled={!canUndo} onPress={undo} />
            <IconButton label="Redo" icon={Redo2} isDisabled={!canRedo} onPress={redo} />
          </div>
        )}
        <PanelButtons />
        <FlowMenu />
      </div>
      <SaveTrouble />
      <ImportDialog />
    </header>
  );
}
