import { CircleAlert, LoaderCircle, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { messageOf } from "../api/client";
import { Button } from "./buttons";

export type Tone = "accent" | "good" | "warning" | "danger" | "private";

type EmptyProps = { title: string; icon?: LucideIcon; action?: ReactNode; children?: ReactNode };

/** Stands where there is nothing yet, and says what to do about that. */
export function Empty({ title, icon: Icon, action, children }: EmptyProps) {
  return (
    <div className="state">
      {Icon && <Icon aria-hidden size={28} className="muted" />}
      <h2>{title}</h2>
      {children && <p className="muted">{children}</p>}
      {action}
    </div>
  );
}

export function Loading({ what }: { what: string }) {
  return (
    <div className="state" role="status">
      <LoaderCircle aria-hidden size={22} className="spin muted" />
      <p className="muted">Loading {what}…</p>
    </div>
  );
}

export function Failure({ error, onRetry }: { error: unknown; onRetry: () => unknown }) {
  return (
    <div role="alert">
      <Empty title="That did not work" icon={CircleAlert} action={<Button onPress={() => onRetry()}>Try again</Button>}>
        {messageOf(error)}
      </Empty>
    </div>
  );
}

type Query<T> = { data: T | undefined; error: unknown; refetch: () => unknown };

/** What a query gave, or else that it is loading or why it failed. */
export function Loaded<T>({
  query,
  what,
  children,
}: {
  query: Query<T>;
  what: string;
  children: (data: T) => ReactNode;
}) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Failure error={query.error} onRetry={query.refetch} /> : <Loading what={what} />;
}

export function Notice({
  tone = "accent",
  action,
  children,
}: {
  tone?: Tone;
  action?: ReactNode;
  children: ReactNode;
}) {
  return (
    <div className={`notice row wrap ${tone}`} role={tone === "danger" ? "alert" : undefined}>
      <div className="notice-text">{children}</div>
      {action}
    </div>
  );
}
