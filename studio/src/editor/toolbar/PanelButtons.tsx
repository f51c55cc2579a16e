import { CircleAlert, type LucideIcon, Play, ShieldCheck, Sparkles, TriangleAlert } from "lucide-react";
import { ToggleButton } from "react-aria-components";
import { Button, counted } from "../../ui";
import { inspectFlow, type Panel, useEditor, useMayRun } from "../store";

export function PanelButtons() {
  const mayRun = useMayRun();
  const canEdit = useEditor((state) => state.canEdit);
  return (
    <div className="toolbar-panels">
      <Problems />
      <Toggle panel="risk" label="Risk" icon={ShieldCheck} />
      {canEdit && mayRun && <Toggle panel="assistant" label="Assistant" icon={Sparkles} />}
      {mayRun && <Toggle panel="playground" label="Playground" icon={Play} isPrimary />}
    </div>
  );
}

type ToggleProps = { panel: Panel; label: string; icon: LucideIcon; isPrimary?: boolean };

function Toggle({ panel, label, icon: Icon, isPrimary }: ToggleProps) {
  return (
    <ToggleButton
      className={`button ${isPrimary ? "primary" : "quiet toolbar-toggle"}`}
      aria-label={label}
      isSelected={useEditor((state) => state.panel === panel)}
      onChange={(isOpen) => useEditor.setState({ panel: isOpen ? panel : null })}
    >
      <Icon aria-hidden size={16} />
      <span>{label}</span>
    </ToggleButton>
  );
}

function Problems() {
  const check = useEditor((state) => state.check);
  if (!check?.problems.length) return null;
  const said = counted(check.problems.length, "problem");
  return (
    <span className="toolbar-problems" data-stops={!check.can_run}>
      <Button
        variant="quiet"
        icon={check.can_run ? TriangleAlert : CircleAlert}
        aria-label={said}
        onPress={inspectFlow}
      >
        {check.problems.length}
      </Button>
    </span>
  );
}
