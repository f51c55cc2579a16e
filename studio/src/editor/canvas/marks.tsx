/** What the check, a run and a preview have to say of one node. Each reads only its own part of the store. */

import { CircleAlert, Lock, ShieldAlert, TriangleAlert } from "lucide-react";
import { Button } from "react-aria-components";
import { useShallow } from "zustand/react/shallow";
import { own } from "../../api/json";
import { Badge, EffectBadge, figures, Status, Tip } from "../../ui";
import { type Editor, inspect, useEditor } from "../store";
import { checkOf, isDimmed, sceneOf } from "./scene";

const DIFFERENCES = {
  added: { tone: "good", label: "Added" },
  changed: { tone: "warning", label: "Changed" },
  removed: { tone: "danger", label: "Removed" },
} as const;

const activityOf = (editor: Editor, id: string) => (editor.preview ? undefined : own(editor.activity, id));

/** The attributes by which a node's outline is styled. */
export function useMarks(id: string) {
  return useEditor(
    useShallow((editor) => ({
      "data-status": activityOf(editor, id)?.status,
      "data-difference": sceneOf(editor).differences.get(id),
      "data-dimmed": isDimmed(editor, id) || undefined,
    })),
  );
}

export function RiskMarks({ id }: { id: string }) {
  const risk = useEditor(useShallow((editor) => own(checkOf(editor)?.risk.nodes, id)));
  const facts = [
    risk?.effect && `Its effect is ${risk.effect}.`,
    risk?.untrusted && "It brings in untrusted text.",
    risk?.private && "It reads private data.",
  ].filter(Boolean);
  if (!risk || !facts.length) return null;
  return (
    <Tip text={facts.join(" ")}>
      <Button
        className="canvas-risk nodrag nokey"
        aria-label={`Risk of ${id}. ${facts.join(" ")}`}
        onPress={() => inspect(id, "risk")}
      >
        {risk.untrusted && <ShieldAlert aria-hidden size={15} className="canvas-untrusted" />}
        {risk.private && <Lock aria-hidden size={14} className="canvas-private" />}
        {risk.effect && <EffectBadge effect={risk.effect} />}
      </Button>
    </Tip>
  );
}

/** The gravest problem, and how many more there are. The side panel has them all in full. */
export function Problems({ id }: { id: string }) {
  const { message, isWarning, count } = useEditor(
    useShallow((editor) => {
      const problems = checkOf(editor)?.problems.filter(({ node }) => node === id) ?? [];
      const first = problems.find((problem) => !problem.is_warning) ?? problems[0];
      return { message: first?.message, isWarning: first?.is_warning, count: problems.length };
    }),
  );
  if (!message) return null;
  const Icon = isWarning ? TriangleAlert : CircleAlert;
  return (
    <div className="canvas-problem" data-warning={isWarning || undefined} title={message}>
      <Icon role="img" aria-label={isWarning ? "Warning" : "Error"} size={14} />
      <p className="grow">{message}</p>
      {count > 1 && <b>+{count - 1}</b>}
    </div>
  );
}

export function ActivityMark({ id }: { id: string }) {
  const activity = useEditor(useShallow((editor) => activityOf(editor, id)));
  if (!activity) return null;
  return (
    <div className="canvas-flag">
      <Status status={activity.status} detail={figures(activity)} />
    </div>
  );
}

export function DifferenceMark({ id }: { id: string }) {
  const difference = useEditor((editor) => sceneOf(editor).differences.get(id));
  if (!difference) return null;
  const { tone, label } = DIFFERENCES[difference];
  return (
    <div className="canvas-flag">
      <Badge tone={tone}>{label}</Badge>
    </div>
  );
}
