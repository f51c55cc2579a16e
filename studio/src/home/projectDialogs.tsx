import { useState } from "react";
import { http, refresh } from "../api/client";
import { Confirm, counted, TextField } from "../ui";
import type { Project } from "./library";

type NameProps = { project?: Project; onNamed?: (id: string) => void; onClose: () => void };

/** Renames a project, or with none makes one. */
export function NameProject({ project, onNamed, onClose }: NameProps) {
  const [name, setName] = useState(project?.name ?? "");
  const save = async () => {
    const body = { name: name.trim() };
    const { data } = await (project
      ? http.PATCH("/projects/{project_id}", { params: { path: { project_id: project.project_id } }, body })
      : http.POST("/projects", { body }));
    await refresh("/projects");
    if (data) onNamed?.(data.project_id);
  };
  const [title, verb] = project ? ["Rename the project", "Rename"] : ["New project", "Create"];
  return (
    <Confirm title={title} verb={verb} onConfirm={save} onClose={onClose}>
      <TextField
        label="Name"
        help="A project's flows can call each other, and are shared and offered over MCP together."
        isRequired
        autoFocus
        value={name}
        onChange={setName}
      />
    </Confirm>
  );
}

export function DeleteProject({ project, flows, onClose }: { project: Project; flows: number; onClose: () => void }) {
  const remove = async () => {
    const params = { path: { project_id: project.project_id }, query: { delete_flows: flows > 0 } };
    await http.DELETE("/projects/{project_id}", { params });
    await refresh("/projects", "/flows");
  };
  const verb = flows ? `Delete it and ${counted(flows, "flow")}` : "Delete";
  return (
    <Confirm title={`Delete “${project.name}”?`} verb={verb} isDanger onConfirm={remove} onClose={onClose}>
      <p>{flows ? "Its flows go with it, for good. To keep one, move it to another project first." : "It is empty."}</p>
    </Confirm>
  );
}
