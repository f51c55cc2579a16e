import { useQuery } from "@tanstack/react-query";
import { ReactFlowProvider } from "@xyflow/react";
import { useEffect } from "react";
import { useParams } from "wouter";
import { http } from "../api/client";
import { Watcher } from "../playground/Watcher";
import { Loaded } from "../ui";
import { Canvas } from "./canvas/Canvas";
import { PreviewBanner } from "./canvas/PreviewBanner";
import { SidePanel } from "./canvas/SidePanel";
import { resetCanvas } from "./canvas/state";
import { useComponents } from "./catalog";
import { Palette } from "./palette/Palette";
import { useChecking } from "./risk/checking";
import { useAutosave } from "./saving";
import { open, useEditor } from "./store";
import { ShownVersion } from "./toolbar/ShownVersion";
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
  const catalog = useComponents();
  return (
    <Loaded query={opening} what="the flow">
      {(id) => (
        <Loaded query={catalog} what="the components">
          {() => <Editor key={id} />}
        </Loaded>
      )}
    </Loaded>
  );
}

function Editor() {
  useAutosave();
  useChecking();
  useEffect(() => resetCanvas, []);
  return (
    <ReactFlowProvider>
      <div className="editor">
        <Title />
        <Watcher />
        <Toolbar />
        <div className="editor-body">
          <Palette />
          <div className="editor-stage">
            <ShownVersion>
              <PreviewBanner />
            </ShownVersion>
            <Canvas />
          </div>
          <SidePanel />
        </div>
      </div>
    </ReactFlowProvider>
  );
}

function Title() {
  return <title>{`${useEditor(({ flow }) => flow.name)} · Lockgate`}</title>;
}
