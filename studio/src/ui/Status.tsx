import { Ban, Check, CircleAlert, CircleMinus, LoaderCircle, type LucideIcon, Pause, Square } from "lucide-react";
import type { Schemas } from "../api/client";
import { Badge } from "./badges";
import type { Tone } from "./states";

export type Standing = Schemas["RunSteps" | "Step" | "StepCall"]["status"];

export const LOOKS: Record<Standing, { label: string; tone?: Tone; Icon: LucideIcon }> = {
  running: { label: "Running", tone: "accent", Icon: LoaderCircle },
  done: { label: "Done", tone: "good", Icon: Check },
  waiting: { label: "Waiting", tone: "warning", Icon: Pause },
  paused: { label: "Waiting", tone: "warning", Icon: Pause },
  failed: { label: "Failed", tone: "danger", Icon: CircleAlert },
  rejected: { label: "Rejected", tone: "danger", Icon: Ban },
  refused: { label: "Refused", tone: "danger", Icon: Ban },
  stopped: { label: "Stopped", Icon: Square },
  skipped: { label: "Skipped", Icon: CircleMinus },
};

/** How a run, a step or a call stands. */
export function Status({ status, detail }: { status: Standing; detail?: string }) {
  const { label, tone, Icon } = LOOKS[status];
  return (
    <Badge tone={tone} icon={Icon}>
      {detail ? `${label} · ${detail}` : label}
    </Badge>
  );
}
