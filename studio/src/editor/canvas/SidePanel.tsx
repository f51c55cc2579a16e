import { X } from "lucide-react";
import { type CSSProperties, lazy, Suspense, useState } from "react";
import { Boundary } from "../../shell/Boundary";
import { IconButton, Loading } from "../../ui";
import { useEditor } from "../store";

const PANELS = {
  node: { title: "Details", Content: lazy(() => import("../inspector/Inspector")) },
  playground: { title: "Playground", Content: lazy(() => import("../../playground/Playground")) },
  risk: { title: "Risk", Content: lazy(() => import("../risk/RiskPanel")) },
  assistant: { title: "Assistant", Content: lazy(() => import("../../playground/AssistantPanel")) },
};

const WIDTH = { least: 320, usual: 400, most: 900, step: 40 };

/** The frame of whichever panel is open. */
export function SidePanel() {
  const panel = useEditor((editor) => editor.panel);
  const [width, setWidth] = useState(WIDTH.usual);
  if (!panel) return null;
  const { title, Content } = PANELS[panel];
  return (
    <aside className="editor-panel" aria-label={title} style={{ "--panel-width": `${width}px` } as CSSProperties}>
      <Grip width={width} onResize={(wanted) => setWidth(Math.min(Math.max(wanted, WIDTH.least), WIDTH.most))} />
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

function Grip({ width, onResize }: { width: number; onResize: (width: number) => void }) {
  return (
    <hr
      className="editor-panel-grip"
      tabIndex={0}
      aria-label="Width of the panel"
      aria-orientation="vertical"
      aria-valuemin={WIDTH.least}
      aria-valuemax={WIDTH.most}
      aria-valuenow={width}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={({ currentTarget, pointerId, clientX }) => {
        if (currentTarget.hasPointerCapture(pointerId)) onResize(innerWidth - clientX);
      }}
      onKeyDown={({ key }) => {
        if (key === "ArrowLeft") onResize(width + WIDTH.step);
        if (key === "ArrowRight") onResize(width - WIDTH.step);
      }}
    />
  );
}
