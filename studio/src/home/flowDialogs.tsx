import { useState } from "react";
import { http, refresh } from "../api/client";
import { Confirm, Select } from "../ui";
import { type FlowSummary, useProjects } from "./library";

type Props = { flow: FlowSummary; onClose: () => void };

export function DeleteFlow({ flow, onClose, onDeleted }: Props & { onDeleted?: () => void }) {
  const remove = async () => {
    await http.DELETE("/flows/{flow_id}", { params: { path: { flow_id: flow.flow_id } } });
    await refresh("/flows");
    onDeleted?.();
  };
  return (
    <Confirm title={`Delete “${flow.name}”?`} verb="Delete" isDanger onConfirm={remove} onClose={onClose}>
      <p>Its versions, grants and schedules go with it, for good. The audit trail keeps what its runs did.</p>
    </Confirm>
  );
}

export function MoveFlow({ flow, onClose }: Props) {
  const [project_id, setProject] = useState(flow.project_id);
  const own = useProjects().data?.filter(({ access }) => access === "own") ?? [];
  const move = async () => {
    await http.PATCH("/flows/{flow_id}", { params: { path: { flow_id: flow.flow_id } }, body: { project_id } });
    await refresh("/flows");
  };
  return (
    <Confirm title={`Move “${flow.name}”`} verb="Move" onConfirm={move} onClose={onClose}>
      <Select
        label="Project"
        help="Those who have that project get the flow. It can call only the sub-flows there."
        options={own.map((project) => ({ value: project.project_id, label: project.name }))}
        value={project_id}
        onChange={setProject}
      />
    </Confirm>
  );
}
