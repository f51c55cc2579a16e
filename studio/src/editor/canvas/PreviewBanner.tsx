import { Eye } from "lucide-react";
import { Badge } from "../../ui";
import { useEditor } from "../store";

/** Says that the canvas shows another flow. Whoever set the preview ends it. */
export function PreviewBanner() {
  const preview = useEditor((editor) => editor.preview);
  if (!preview) return null;
  const { added, changed, removed, connected, disconnected } = preview.diff;
  const counts = [
    { tone: "good", how: "added", count: added.length + connected.length },
    { tone: "warning", how: "changed", count: changed.length },
    { tone: "danger", how: "removed", count: removed.length + disconnected.length },
  ] as const;
  return (
    <div className="editor-preview row wrap" role="status">
      <Eye aria-hidden size={16} />
      <strong>{preview.label}</strong>
      <span className="grow">Read-only</span>
      {counts.map(({ tone, how, count }) => count > 0 && <Badge key={how} tone={tone}>{`${count} ${how}`}</Badge>)}
    </div>
  );
}
