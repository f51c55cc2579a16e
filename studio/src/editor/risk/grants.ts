import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { http } from "../../api/client";
import { useEditor } from "../store";

export const GRANTS = "/flows/{flow_id}/grants";

/** The open flow's standing grants. A save can end some, so each version asks again. */
export function useGrants() {
  const flow_id = useEditor(({ stored }) => stored.flow_id);
  const version = useEditor(({ stored }) => stored.version);
  return useQuery({
    queryKey: ["get", GRANTS, flow_id, version],
    queryFn: async () => (await http.GET(GRANTS, { params: { path: { flow_id } } })).data ?? [],
    placeholderData: keepPreviousData,
  });
}
