/** The open flow's standing grants. */

import { api, http, refresh } from "../../api/client";
import { saveNow } from "../saving";
import { useEditor } from "../store";

export const GRANTS = "/flows/{flow_id}/grants";
const GRANT = "/flows/{flow_id}/grants/{node_id}";

export function useGrants() {
  const flow_id = useEditor(({ stored }) => stored.flow_id);
  return api.useQuery("get", GRANTS, { params: { path: { flow_id } } });
}

/** A grant is for the node as it is stored, so this saves first. It gives the server's warnings. */
export async function giveGrant(node_id: string, may_disclose: string[]): Promise<string[]> {
  const { flow_id } = useEditor.getState().stored;
  await saveNow();
  const body = { version: useEditor.getState().stored.version, may_disclose };
  const { data } = await http.PUT(GRANT, { params: { path: { flow_id, node_id } }, body });
  await refresh(GRANTS);
  return data?.warnings ?? [];
}

/** It does not wait for a save: taking a right away must work while the flow cannot be saved. */
export async function revokeGrant(node_id: string): Promise<void> {
  const { flow_id } = useEditor.getState().stored;
  await http.DELETE(GRANT, { params: { path: { flow_id, node_id } } });
  await refresh(GRANTS);
}
