import { Lock, type LucideIcon, ShieldAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Tone } from "./states";

export function Badge({ tone, icon: Icon, children }: { tone?: Tone; icon?: LucideIcon; children: ReactNode }) {
  return (
    <span className={`badge ${tone ?? ""}`}>
      {Icon && <Icon aria-hidden size={12} />}
      {children}
    </span>
  );
}

const EFFECTS: Record<string, Tone | undefined> = {
  read: undefined,
  fetch: "accent",
  write: "warning",
  send: "warning",
};

/** What a tool does to the world. An undeclared effect looks like the gravest. */
export function EffectBadge({ effect }: { effect: string }) {
  return <Badge tone={Object.hasOwn(EFFECTS, effect) ? EFFECTS[effect] : "danger"}>{effect}</Badge>;
}

const LABELS = {
  untrusted: { tone: "warning", icon: ShieldAlert },
  private: { tone: "private", icon: Lock },
} as const;

/** One of the two labels that data can carry. By default it says just that. */
export function LabelBadge({ label, children = label }: { label: keyof typeof LABELS; children?: ReactNode }) {
  return <Badge {...LABELS[label]}>{children}</Badge>;
}
