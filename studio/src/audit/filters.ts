/** What a trail is narrowed to, as it is typed and as the server takes it. */

export const UNFILTERED = { user: "", thread: "", kind: "Everything", tool: "", from: "", to: "", models: false };

export type Filters = typeof UNFILTERED;

export const isNarrowed = (filters: Filters) => JSON.stringify(filters) !== JSON.stringify(UNFILTERED);

/** The events of each kind that can be chosen. */
export type Kinds = Record<string, string[]>;

export const KINDS_IN_THREADS: Kinds = {
  Runs: ["started", "resumed", "paused", "done", "stopped", "failed"],
  Calls: ["ran", "finished", "failed", "suspended", "interrupted", "skipped", "deferred"],
  Requests: ["asked", "voided"],
  Decisions: ["approved", "edited", "rejected", "confirmed", "retried", "answered", "granted"],
  Refusals: ["refused", "rejected"],
  Failures: ["failed", "stopped"],
  "Untrusted text": ["tainted"],
  Secrets: ["secret used"],
  Memory: ["store changed"],
  Erasures: ["erased", "pruned"],
};

export const KINDS_OF_NOTES: Kinds = {
  "Sign-ins": ["signed in", "signed out", "sign-in failed", "sign-in link made"],
  Users: ["user added", "user changed", "user erased", "password set"],
  Keys: ["key created", "key revoked", "key rotated"],
  Secrets: ["secret set", "secret removed", "webhook secret made"],
  Grants: ["standing grant given", "standing grant revoked", "standing grant ended"],
  Flows: ["flow saved", "flow moved", "flow deleted", "flow endpoint named", "project deleted"],
  Sharing: ["flow shared", "project shared", "thread shared", "assistant shared"],
  Stops: ["halted", "halt lifted", "all runs stopped"],
  Schedules: ["flow schedule enabled", "flow schedule disabled"],
  Memory: ["memory forgotten", "memory rolled back", "memory cleared"],
  Knowledge: ["documents removed", "knowledge base destroyed"],
};

/** The start of a day here, or of one some days later. */
function midnight(day: string, later = 0): string | undefined {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + later);
  return time.toJSON() ?? undefined;
}

export function queryOf({ user, thread, kind, tool, from, to, models }: Filters, kinds: Kinds) {
  return {
    user: user.trim() || undefined,
    thread_id: thread.trim() || undefined,
    event: kinds[kind],
    tool: tool.trim() || undefined,
    since: midnight(from),
    until: midnight(to, 1),
    models,
    newest_first: true,
  };
}

export type Query = ReturnType<typeof queryOf>;
