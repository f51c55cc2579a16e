import { Lock, ShieldAlert } from "lucide-react";
import { Badge, visible } from "../ui";
import type { Request } from "./requests";
import "./approvals.css";

/** A thread's labels: where its untrusted text and its private data came from. */
export function Sources({ read }: { read: Pick<Request, "untrusted_sources" | "private_sources"> }) {
  const kinds = [
    { label: "Untrusted", tone: "warning", icon: ShieldAlert, names: read.untrusted_sources },
    { label: "Private", tone: "private", icon: Lock, names: read.private_sources },
  ] as const;
  const found = kinds.filter(({ names }) => names.length > 0);
  if (found.length === 0) return <p className="muted small">The thread has read nothing untrusted or private.</p>;
  return (
    <div className="request-sources small">
      {found.map(({ label, tone, icon, names }) => (
        <p key={label}>
          <Badge tone={tone} icon={icon}>
            {label}
          </Badge>{" "}
          from {visible(names.join(", "))}
        </p>
      ))}
    </div>
  );
}
