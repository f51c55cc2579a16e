import { Copy, Ellipsis, FolderInput, Share2, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link } from "react-aria-components";
import { http } from "../api/client";
import { flowPath } from "../shell/paths";
import { useMe } from "../shell/session";
import { attempt, Badge, IconButton, Menu, When } from "../ui";
import { DeleteFlow, MoveFlow } from "./flowDialogs";
import { createCopy, type FlowSummary, type Project } from "./library";
import { ShareDialog } from "./ShareDialog";

/** Each flow names its project, if that is among `projects`. */
export function FlowList({ flows, projects }: { flows: FlowSummary[]; projects: Project[] }) {
  const names = new Map(projects.map(({ project_id, name }) => [project_id, name]));
  return (
    <ul className="bare home-flows" aria-label="Flows">
      {flows.map((flow) => (
        <li key={flow.flow_id} className="home-flow">
          <div className="grow">
            <Link href={flowPath(flow.flow_id)} className="home-cover clip">
              {flow.name}
            </Link>
            {flow.description && <p className="muted small clip">{flow.description}</p>}
          </div>
          <p className="home-flow-facts muted small">
            {flow.access !== "own" && (
              <Badge tone="accent">
                From {flow.owner} · can {flow.access}
              </Badge>
            )}
            {names.has(flow.project_id) && <span className="clip">{names.get(flow.project_id)}</span>}
            <When time={flow.updated_at} />
          </p>
          <FlowActions flow={flow} />
        </li>
      ))}
    </ul>
  );
}

async function duplicate(flow: FlowSummary): Promise<void> {
  const { data } = await http.GET("/flows/{flow_id}", { params: { path: { flow_id: flow.flow_id } } });
  if (data) await createCopy(data.flow, flow);
}

function FlowActions({ flow }: { flow: FlowSummary }) {
  const [dialog, setDialog] = useState<"share" | "move" | "delete" | null>(null);
  const close = () => setDialog(null);
  const isOwn = flow.access === "own";
  if (!useMe().can("edit")) return null;
  return (
    <>
      <Menu
        choices={[
          { label: "Duplicate", icon: Copy, onAction: () => attempt(() => duplicate(flow)) },
          isOwn && { label: "Share", icon: Share2, onAction: () => setDialog("share") },
          isOwn && { label: "Move", icon: FolderInput, onAction: () => setDialog("move") },
          isOwn && { label: "Delete", icon: Trash2, isDanger: true, onAction: () => setDialog("delete") },
        ]}
      >
        <IconButton label={`Actions for ${flow.name}`} icon={Ellipsis} />
      </Menu>
      {dialog === "share" && <ShareDialog of={flow} onClose={close} />}
      {dialog === "move" && <MoveFlow flow={flow} onClose={close} />}
      {dialog === "delete" && <DeleteFlow flow={flow} onClose={close} />}
    </>
  );
}
