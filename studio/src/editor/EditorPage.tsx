import { useQuery } from "@tanstack/react-query";
import { ReactFlowProvider } from "@xyflow/react";
import { useParams } from "wouter";
import { http } from "../api/client";
import { Loaded } from "../ui";
import { Canvas } from "./canvas/Canvas";
import { SidePanel } from "./canvas/SidePanel";
import { useChecking } from "./risk/checking";
import { useAutosave } from "./saving";
import { open } from "./store";
import { Toolbar } from "./toolbar/Toolbar";
import "./canvas/editor.css";

export default function EditorPage() {
  const { flowId = "" } = useParams();
  // It is read once for each visit. From then on the store has the flow, and reading it again would undo edits.
  const opening = useQuery({
    queryKey: ["editor", flowId],
    queryFn: async ({ signal }) => {
      const { data } = await http.GET("/flows/{flow_id}", { params: { path: { flow_id: flowId } }, signal });
      if (data) open(data);
      return flowId;
    },
    staleTime: "static",
    gcTime: 0,
  });
  return (
    <Loaded query={opening} what="the flow">
      {(id) => <Editor key={id} />}
    </Loaded>
  );
}

function Editor() {
  useAutosave();
  useChecking();
  return (
    <ReactFlowProvider>
      <div className="editor">
        <Toolbar />
        <div className="editor-body">
          <div className="editor-stage">
            <Canvas />
          </div>
          <SidePanel />
        </div>
      </div>
    </ReactFlowProvider>
  );
}
