/** The user's flows and projects: reading them, and making and opening flows. */

import { useQuery } from "@tanstack/react-query";
import { navigate } from "wouter/use-hash-location";
import { http, refresh, type Schemas } from "../api/client";
import { asFlow } from "../editor/flow";
import { flowPath } from "../shell/paths";

export type FlowSummary = Schemas["FlowSummary"];
export type Project = Schemas["Project"];

const PAGE = 1000;
const LONGEST_NAME = 200;

function useAll<Route extends "/flows" | "/projects", Item>(
  route: Route,
  read: (query: { limit: number; offset: number }) => Promise<{ data?: Item[] }>,
) {
  return useQuery({
    queryKey: ["all", route],
    queryFn: async () => {
      const all: Item[] = [];
      for (let offset = 0; all.length === offset; offset += PAGE) {
        all.push(...((await read({ limit: PAGE, offset })).data ?? []));
      }
      return all;
    },
  });
}

export const useFlows = () => useAll("/flows", (query) => http.GET("/flows", { params: { query } }));
export const useProjects = () => useAll("/projects", (query) => http.GET("/projects", { params: { query } }));

export const mayEdit = ({ access }: FlowSummary | Project) => access === "edit" || access === "own";

/** The flow that is to open with its playground. The toolbar reads and clears it. */
export const toTry = new Set<string>();

export function tryFlow(id: string): void {
  toTry.add(id);
  navigate(flowPath(id));
}

/** Store a new flow, by default in the user's own project, and open it. */
export async function createFlow(file: { name: string }, { project = "", isToTry = false } = {}): Promise<void> {
  const flow = { ...asFlow(file), lockgate_flow: 1 as const };
  const { data } = await http.POST("/flows", { body: { flow, project_id: project || null } });
  if (!data) return;
  if (isToTry) tryFlow(data.flow_id);
  else navigate(flowPath(data.flow_id));
  void refresh("/flows", "/projects");
}

/** A copy stays in its project, near its sub-flows, if the user may add to that. */
export async function createCopy(flow: { name: string }, { project_id }: FlowSummary): Promise<void> {
  const projects = (await http.GET("/projects", { params: { query: { limit: PAGE } } })).data;
  const project = projects?.find((each) => each.project_id === project_id && mayEdit(each))?.project_id;
  const suffix = " (copy)";
  await createFlow(
    { ...flow, name: [...flow.name].slice(0, LONGEST_NAME - suffix.length).join("") + suffix },
    { project },
  );
}
