import { LabelBadge, visible } from "../ui";
import type { Request } from "./requests";
import "./approvals.css";

/** A thread's labels: where its untrusted text and its private data came from. */
export function Sources({ read }: { read: Pick<Request, "untrusted_sources" | "private_sources"> }) {
  const kinds = [
    { label: "untrusted", title: "Untrusted", names: read.untrusted_sources },
    { label: "private", title: "Private", names: read.private_sources },
  ] as const;
  const found = kinds.filter(({ names }) => names.length > 0);
  if (found.length === 0) return <p className="muted small">The thread has read nothing untrusted or private.</p>;
  return (
    <div className="request-sources small">
      {found.map(({ label, title, names }) => (
        <p key={label}>
          <LabelBadge label={label}>{title}</LabelBadge> from {visible(names.join(", "))}
        </p>
      ))}
    </div>
  );
}
