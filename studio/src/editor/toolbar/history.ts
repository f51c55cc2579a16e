/** The open flow's stored versions. */

import { api, http, type Schemas } from "../../api/client";
import { asFlow } from "../flow";
import { refreshAfterSave, saveNow, tellOfUngranted } from "../saving";
import { open, type Preview, useEditor } from "../store";

/** The newest first. They are read anew for each dialog, since others save too. */
export function useVersions(flow_id: string) {
  const params = { path: { flow_id }, query: { limit: 1000 } };
  return api.useQuery("get", "/flows/{flow_id}/versions", { params }, { gcTime: 0 });
}

/** Which version a preview is of. The Assistant makes previews too. */
export const shownVersions = new WeakMap<Preview, number>();

const isOpen = (flowId: string) => useEditor.getState().stored?.flow_id === flowId;

/** Show a version on the canvas, with what differs from the open flow marked. */
export async function showVersion(version: number): Promise<void> {
  const { flow_id, version: since } = useEditor.getState().stored;
  const path = { flow_id, version };
  const old = (await http.GET("/flows/{flow_id}/versions/{version}", { params: { path } })).data;
  const { data } = await http.GET("/flows/{flow_id}/versions/{version}/diff", { params: { path, query: { since } } });
  if (!old || !isOpen(flow_id)) return;
  const preview = { label: `Version ${version}`, flow: asFlow(old.flow), diff: data as Schemas["FlowDiff"] };
  shownVersions.set(preview, version);
  useEditor.setState({ preview, selection: [] });
}

/** Save an earlier version as a new one, and open that. */
export async function restoreVersion(version: number): Promise<void> {
  const { flow_id } = useEditor.getState().stored;
  await saveNow();
  const body = { base_version: useEditor.getState().stored.version };
  const params = { path: { flow_id, version } };
  const { data } = await http.POST("/flows/{flow_id}/versions/{version}/restore", { params, body });
  if (!data) return;
  if (isOpen(flow_id)) open(data);
  tellOfUngranted(asFlow(data.flow), data.ungranted);
  await refreshAfterSave();
}
