/** Importing a file of flows, Lockgate's or Langflow's, from any page that has an `ImportDialog`. */

import { navigate } from "wouter/use-hash-location";
import { create } from "zustand";
import { messageOf, ROOT, refresh, type Schemas, send } from "../api/client";
import { flowPath } from "../shell/paths";
import { Button, counted, Dialog, Loading, Notice } from "../ui";
import { ImportReport } from "./ImportReport";

type Import = { file: File; flows?: Schemas["ImportedFlow"][]; error?: unknown };

const useImport = create<Import | null>(() => null);
const show = (state: Import | null) => useImport.setState(state, true);

/** Store the flows of a file, by default in the user's own project. The dialog tells how that went. */
export async function importFile(file: File, project = ""): Promise<void> {
  show({ file });
  try {
    const query = project && `?${new URLSearchParams({ project_id: project })}`;
    const response = await send(new Request(`${ROOT}/flows/import${query}`, { method: "POST", body: file }));
    const { flows }: Schemas["ImportedFlows"] = await response.json();
    show({ file, flows });
    await refresh("/flows", "/projects");
  } catch (error) {
    show({ file, error });
  }
}

export function ImportDialog() {
  const state = useImport();
  if (!state) return null;
  const { file, flows, error } = state;
  const close = () => show(null);
  const openButton = (id: string) => (
    <Button
      variant="primary"
      onPress={() => {
        close();
        navigate(flowPath(id));
      }}
    >
      Open the flow
    </Button>
  );
  if (!flows) {
    return (
      <Dialog title={error ? "Nothing was imported" : "Importing"} onClose={close}>
        {error ? (
          <>
            <Notice tone="danger">{messageOf(error)}</Notice>
            <p className="muted">Choose a JSON file that Lockgate or Langflow has exported: a flow, or a project.</p>
          </>
        ) : (
          <Loading what={file.name} />
        )}
      </Dialog>
    );
  }
  const only = flows.length === 1 ? flows[0] : undefined;
  const title = `Imported ${only ? `“${only.name}”` : counted(flows.length, "flow")}`;
  return (
    <Dialog title={title} wide onClose={close} footer={only && openButton(only.flow_id)}>
      {only ? (
        <ImportReport imported={only} />
      ) : (
        flows.map((flow) => (
          <details key={flow.flow_id} className="home-fold">
            <summary>{flow.name}</summary>
            <div className="stack">
              <ImportReport imported={flow} />
              <div>{openButton(flow.flow_id)}</div>
            </div>
          </details>
        ))
      )}
    </Dialog>
  );
}
