import type { NodeProps } from "@xyflow/react";
import { GripVertical, SquareDashedMousePointer, Ungroup } from "lucide-react";
import { IconButton } from "../../ui";
import { change, isEditable, useEditor } from "../store";
import { withoutGroup } from "./edits";
import { groupOfFrame } from "./elements";
import { membersOf } from "./geometry";
import { Island } from "./Island";
import { currentScene, sceneOf } from "./scene";
import { select } from "./state";

export function GroupFrame(frame: NodeProps) {
  const id = groupOfFrame(frame.id) ?? "";
  const title = useEditor((editor) => sceneOf(editor).flow.groups.find((group) => group.id === id)?.title ?? "");
  const canEdit = useEditor(isEditable);
  const rename = (title: string) =>
    change(
      (flow) => ({ ...flow, groups: flow.groups.map((group) => (group.id === id ? { ...group, title } : group)) }),
      frame.id,
    );
  const selectMembers = () => select(membersOf(currentScene().flow, id).map((node) => node.id));
  return (
    <div className="canvas-frame">
      <div className="canvas-frame-head">
        {canEdit && <GripVertical aria-hidden size={16} className="muted" />}
        <input
          className="nodrag"
          aria-label="Name of the group"
          placeholder="Group"
          maxLength={200}
          readOnly={!canEdit}
          value={title}
          onChange={(event) => rename(event.target.value)}
        />
        <Island className="canvas-frame-actions">
          <IconButton label="Select its nodes" icon={SquareDashedMousePointer} onPress={selectMembers} />
          {canEdit && (
            <IconButton label="Ungroup" icon={Ungroup} onPress={() => change((flow) => withoutGroup(flow, id))} />
          )}
        </Island>
      </div>
    </div>
  );
}
