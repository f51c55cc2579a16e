import { Braces, Copy, Download, Ellipsis, History, Share2, Text, Trash2 } from "lucide-react";
import { useState } from "react";
import { navigate } from "wouter/use-hash-location";
import { DeleteFlow } from "../../home/flowDialogs";
import { createCopy } from "../../home/library";
import { ShareDialog } from "../../home/ShareDialog";
import { useMe } from "../../shell/session";
import { attempt, IconButton, Menu } from "../../ui";
import { discard, saveNow } from "../saving";
import { inspectFlow, useEditor } from "../store";
import { ApiDialog } from "./ApiDialog";
import { ExportDialog } from "./ExportDialog";
import { VersionsDialog } from "./VersionsDialog";

type Shown = "versions" | "export" | "api" | "share" | "delete";

export function FlowMenu() {
  const stored = useEditor((state) => state.stored);
  const mayCreate = useMe().can("edit");
  const [dialog, setDialog] = useState<Shown | null>(null);
  const close = () => setDialog(null);
  // The dialogs speak of the stored flow, and follow it once this save is done. The toolbar tells if it fails.
  const show = (shown: Shown) => () => {
    saveNow().catch(() => {});
    setDialog(shown);
  };
  const duplicate = () => attempt(() => createCopy(useEditor.getState().flow, stored), "This is the copy.");
  const leave = () => {
    discard(stored.flow_id);
    navigate("/");
  };
  const isOwn = stored.access === "own";
  return (
    <div className="toolbar-menu">
      <Menu
        choices={[
          { label: "Versions", icon: History, onAction: show("versions") },
          { label: "Export", icon: Download, onAction: show("export") },
          { label: "API", icon: Braces, onAction: show("api") },
          isOwn && { label: "Share", icon: Share2, onAction: show("share") },
          { label: "Description and limits", icon: Text, onAction: inspectFlow },
          mayCreate && { label: "Duplicate", icon: Copy, onAction: duplicate },
          isOwn && { label: "Delete", icon: Trash2, isDanger: true, onAction: show("delete") },
        ]}
      >
        <IconButton label="Flow menu" icon={Ellipsis} />
      </Menu>
      {dialog === "versions" && <VersionsDialog onClose={close} />}
      {dialog === "export" && <ExportDialog onClose={close} />}
      {dialog === "api" && <ApiDialog onClose={close} />}
      {dialog === "share" && <ShareDialog of={stored} onClose={close} />}
      {dialog === "delete" && <DeleteFlow flow={stored} onDeleted={leave} onClose={close} />}
    </div>
  );
}
