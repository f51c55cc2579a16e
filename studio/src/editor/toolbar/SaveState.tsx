import { Check, CircleAlert, CircleDashed, Eye, LoaderCircle } from "lucide-react";
import { useEditor } from "../store";

const STATES = {
  saved: { text: "Saved", Icon: Check },
  waiting: { text: "Edited", Icon: CircleDashed },
  saving: { text: "Saving…", Icon: LoaderCircle },
  failed: { text: "Not saved", Icon: CircleAlert },
  conflict: { text: "Not saved", Icon: CircleAlert },
  fixed: { text: "Read-only", Icon: Eye },
};

export function SaveState() {
  const state = useEditor(({ canEdit, saving }) => (canEdit ? saving : "fixed"));
  const { text, Icon } = STATES[state];
  return (
    <span role="status" aria-label="Save state" className="toolbar-state small" data-state={state}>
      <Icon aria-hidden size={14} className={state === "saving" ? "spin" : undefined} />
      {text}
    </span>
  );
}
