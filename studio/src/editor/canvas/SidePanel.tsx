import { X } from "lucide-react";
import { lazy, Suspense } from "react";
import { Boundary } from "../../shell/Boundary";
import { IconButton, Loading } from "../../ui";
import { useEditor } from "../store";

const PANELS = {
  node: { title: "Details", Content: lazy(() => import("../inspector/Inspector")) },
  playground: { title: "Playground", Content: lazy(() => import("../../playground/Playground")) },
  risk: { title: "Risk", Content: lazy(() => import("../risk/RiskPanel")) },
  assistant: { title: "Assistant", Content: lazy(() => import("../../playground/AssistantPanel")) },
};

/** The frame of whichever panel is open. */
export function SidePanel() {
  const panel = useEditor((editor) => editor.panel);
  if (!panel) return null;
  const { title, Content } = PANELS[panel];
  return (
    <aside className="editor-panel" aria-label={title}>
      <header className="editor-panel-head row">
        <h2 className="grow">{title}</h2>
        <IconButton label="Close the panel" icon={X} onPress={() => useEditor.setState({ panel: null })} />
      </header>
      <div className="editor-panel-body">
        <Boundary key={panel}>
          <Suspense fallback={<Loading what="the panel" />}>
            <Content />
          </Suspense>
        </Boundary>
      </div>
    </aside>
  );
}
