import { Ellipsis, Pencil, Plug, Share2, Trash2 } from "lucide-react";
import { useState } from "react";
import { Dialog, IconButton, Menu } from "../ui";
import { mayEdit, type Project } from "./library";
import { Mcp } from "./Mcp";
import { DeleteProject, NameProject } from "./projectDialogs";
import { ShareDialog } from "./ShareDialog";

/** `flows` is how many the project has. */
export function ProjectActions({ project, flows }: { project: Project; flows: number }) {
  const [dialog, setDialog] = useState<"rename" | "share" | "mcp" | "delete" | null>(null);
  const close = () => setDialog(null);
  const isOwn = project.access === "own";
  return (
    <>
      <Menu
        choices={[
          mayEdit(project) && { label: "Rename", icon: Pencil, onAction: () => setDialog("rename") },
          isOwn && { label: "Share", icon: Share2, onAction: () => setDialog("share") },
          { label: "MCP address", icon: Plug, onAction: () => setDialog("mcp") },
          isOwn && { label: "Delete", icon: Trash2, isDanger: true, onAction: () => setDialog("delete") },
        ]}
      >
        <IconButton label="Project actions" icon={Ellipsis} />
      </Menu>
      {dialog === "rename" && <NameProject project={project} onClose={close} />}
      {dialog === "share" && <ShareDialog of={project} onClose={close} />}
      {dialog === "delete" && <DeleteProject project={project} flows={flows} onClose={close} />}
      {dialog === "mcp" && (
        <Dialog title={`“${project.name}” over MCP`} wide onClose={close}>
          <Mcp projectId={project.project_id} name={project.name} />
        </Dialog>
      )}
    </>
  );
}
