/** The ways to narrow the list of flows: all, those of others, or one project's. */

import { Folder, type LucideIcon, Users, Workflow } from "lucide-react";
import { create } from "zustand";
import type { FlowSummary, Project } from "./library";

export type Shelf = { id: string; name: string; icon: LucideIcon; flows: FlowSummary[]; project?: Project };

/** The chosen shelf's id. It is kept while the user is in a flow. */
export const useShelfId = create(() => "all");

export function shelvesOf(flows: FlowSummary[], projects: Project[]): [Shelf, ...Shelf[]] {
  const shared = flows.filter(({ access }) => access !== "own");
  return [
    { id: "all", name: "All flows", icon: Workflow, flows },
    ...(shared.length ? [{ id: "shared", name: "Shared with you", icon: Users, flows: shared }] : []),
    ...projects.map((project) => ({
      id: project.project_id,
      name: project.name,
      icon: Folder,
      flows: flows.filter(({ project_id }) => project_id === project.project_id),
      project,
    })),
  ];
}
