/** The flow that is open, its history of changes, and what the panels show on its canvas. */

import { create } from "zustand";
import type { Schemas } from "../api/client";
import { useMe } from "../shell/session";
import { asFlow, type Flow } from "./flow";

export type Saving = "saved" | "waiting" | "saving" | "failed" | "conflict";
export type Panel = "node" | "playground" | "risk" | "assistant";

/** How a node stands in the playground's latest run. `cost` is in US dollars. */
export type Activity = {
  status: "running" | "waiting" | "done" | "skipped" | "failed";
  seconds?: number;
  tokens?: number;
  cost?: number;
};

/** Another flow that the canvas shows in place of this one, read-only, with what differs marked. */
export type Preview = { label: string; flow: Flow; diff: Schemas["FlowDiff"] };

export type Editor = {
  /** As it was last opened or saved. Its `version` is the base of the next save. */
  stored: Schemas["FlowSummary"];
  flow: Flow;
  canEdit: boolean;
  past: Flow[];
  future: Flow[];
  saving: Saving;
  saveError: string;
  /** The ids of the selected nodes. */
  selection: string[];
  panel: Panel | null;
  /** The problems and risks of the flow, a moment ago. */
  check: Schemas["FlowCheck"] | null;
  /** Nodes to stand out from the rest, such as those of one risky path. */
  highlight: string[];
  activity: Record<string, Activity>;
  preview: Preview | null;
};

const MOST_UNDONE = 200;
const SAME_CHANGE_MS = 1000;

/** It has values only between `open` and the editor's closing. */
export const useEditor = create<Editor>(() => ({}) as Editor);

export const isEditable = ({ canEdit, preview }: Editor) => canEdit && !preview;

export const isConversing = ({ panel }: Editor) => panel === "playground" || panel === "assistant";

/** The flow that is on the canvas. */
export const shownFlow = ({ flow, preview }: Editor) => preview?.flow ?? flow;

export function useMayRun(): boolean {
  const isOnlyShown = useEditor(({ stored }) => stored.access === "view");
  return useMe().can("run") && !isOnlyShown;
}

let last = { key: "", time: 0 };

export function open({ flow, ...stored }: Schemas["FlowSummary"] & { flow: { name: string } }): void {
  const before = useEditor.getState();
  const isSame = before.stored?.flow_id === stored.flow_id;
  useEditor.setState({
    stored,
    flow: asFlow(flow),
    canEdit: stored.access === "edit" || stored.access === "own",
    past: [],
    future: [],
    saving: "saved",
    saveError: "",
    selection: [],
    panel: isSame ? before.panel : null,
    check: null,
    highlight: [],
    activity: {},
    preview: null,
  });
}

/** The only way to edit. Changes that share a `key`, as those of typing in one field do, are undone together. */
export function change(edit: (flow: Flow) => Flow, key = ""): void {
  const { flow, past } = useEditor.getState();
  const edited = isEditable(useEditor.getState()) ? edit(flow) : flow;
  if (edited === flow) return;
  const isMore = key !== "" && key === last.key && Date.now() - last.time < SAME_CHANGE_MS;
  last = { key, time: Date.now() };
  useEditor.setState({ flow: edited, past: isMore ? past : [...past.slice(1 - MOST_UNDONE), flow], future: [] });
}

export function undo(): void {
  const { flow, past, future, preview } = useEditor.getState();
  last = { key: "", time: 0 };
  if (past.length && !preview)
    useEditor.setState({ flow: past.at(-1), past: past.slice(0, -1), future: [flow, ...future] });
}

export function redo(): void {
  const { flow, past, future, preview } = useEditor.getState();
  last = { key: "", time: 0 };
  if (future.length && !preview)
    useEditor.setState({ flow: future[0], past: [...past, flow], future: future.slice(1) });
}

/** Select a node, and open a panel about it. */
export function inspect(id: string, panel: Panel = "node"): void {
  useEditor.setState({ selection: [id], panel });
}

/** Open the panel that has the whole flow's problems, description and limits. */
export function inspectFlow(): void {
  useEditor.setState({ selection: [], panel: "node" });
}
