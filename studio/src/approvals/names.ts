import { api } from "../api/client";

/** A stored flow asks under its id. This gives its name instead, if the user may see that. */
export function useAgentName(agent: string): string {
  const { data } = api.useQuery("get", "/flows", {}, { enabled: agent.startsWith("flow:"), staleTime: 60_000 });
  return data?.find(({ flow_id }) => agent === `flow:${flow_id}`)?.name ?? agent;
}
