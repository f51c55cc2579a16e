/** Documents reach a base through a flow, so that the gate labels them and the trail has them like any other action. */

import { FilePlus } from "lucide-react";
import type { Schemas } from "../api/client";
import type { Flow } from "../editor/flow";
import { createFlow, tryFlow, useFlows } from "../home/library";
import { useMe } from "../shell/session";
import { attempt, Button } from "../ui";

/** A base keeps the embedder that it was made with. A first one goes by keywords, which downloads no model. */
function flowFor(base?: Schemas["Base"]): Flow {
  const { name = "documents", shared = false } = base ?? {};
  const flow: Flow = {
    lockgate_flow: 1,
    name: `Add to ${shared ? "the shared " : ""}${name}`,
    description: "Adds the files that you attach to a knowledge base.",
    nodes: [
      { id: "files", type: "file", at: [0, 0] },
      { id: "add_documents", type: "knowledge_ingest", values: { base: name, shared }, at: [360, 0] },
    ],
    edges: [{ from: "files.files", to: "add_documents.input" }],
    groups: [],
  };
  if (base?.embedder) return flow;
  flow.nodes.push({ id: "embeddings", type: "embeddings", values: { model: "none" }, at: [0, 260] });
  flow.edges.push({ from: "embeddings.embeddings", to: "add_documents.embeddings" });
  return flow;
}

/** Opens the playground of the user's flow that adds to `base`, which it makes the first time. */
export function AddDocuments({ base }: { base?: Schemas["Base"] }) {
  const flows = useFlows();
  if (!useMe().can("edit")) return null;
  const flow = flowFor(base);
  const made = flows.data?.find(({ name, access }) => name === flow.name && access === "own");
  const open = () => (made ? tryFlow(made.flow_id) : attempt(() => createFlow(flow, { isToTry: true })));
  return (
    <Button variant="primary" icon={FilePlus} isPending={flows.isPending} onPress={open}>
      Add documents
    </Button>
  );
}
