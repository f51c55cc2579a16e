import { api } from "../api/client";
import { visible } from "./text";

const FLOWS = { params: { query: { limit: 1000 } } };

/** The journal knows a flow as "flow:ID". This gives what it is called now, if the user may see it. */
export function useGraphName(name: string): string {
  const { data } = api.useQuery("get", "/flows", FLOWS, { enabled: name.startsWith("flow:"), staleTime: 10_000 });
  return visible(data?.find(({ flow_id }) => name === `flow:${flow_id}`)?.name ?? name);
}

export const GraphName = ({ name }: { name: string }) => useGraphName(name);
