/** A line of the trail, and how it is put in plain words. */

import type { Schemas } from "../api/client";
import { type Tone, visible } from "../ui";

export type Deed = Schemas["AuditDeed"];

/** `words` is followed by the name of the tool. `alone` is for a deed that names none. */
type Wording = { words?: string; alone: string; tone?: Tone };

const WORDINGS = new Map<string, Wording>(
  Object.entries({
    started: { alone: "Started a run" },
    resumed: { alone: "Resumed the run" },
    paused: { alone: "The run paused" },
    done: { alone: "The run finished" },
    stopped: { alone: "The run was stopped", tone: "warning" },
    failed: { words: "Got an error from", alone: "The run failed", tone: "danger" },
    tainted: { alone: "Read untrusted text", tone: "warning" },
    asked: { words: "Asked for a decision on", alone: "Asked a question", tone: "warning" },
    approved: { words: "Approved", alone: "Approved a call", tone: "good" },
    edited: { words: "Edited and approved", alone: "Edited a call", tone: "good" },
    rejected: { words: "Rejected", alone: "Rejected a request", tone: "danger" },
    confirmed: { words: "Confirmed the outcome of", alone: "Confirmed an outcome" },
    retried: { words: "Chose to retry", alone: "Chose to retry" },
    answered: { alone: "Answered a question" },
    voided: { words: "Withdrew the request for", alone: "Withdrew a request" },
    granted: { alone: "Gave a grant" },
    previewed: { alone: "Previewed a call" },
    ran: { words: "Called", alone: "Made a call", tone: "accent" },
    finished: { words: "Got the result of", alone: "Got a result" },
    suspended: { words: "Waited within", alone: "Waited" },
    refused: { words: "Was refused", alone: "Was refused", tone: "danger" },
    skipped: { words: "Skipped", alone: "Skipped a call" },
    deferred: { words: "Put off", alone: "Put off a call" },
    interrupted: { alone: "A reply was cut short" },
    "store changed": { alone: "Changed the memory" },
    "secret used": { alone: "Used a secret" },
    "fell back": { alone: "Fell back to another model" },
    "sign-in failed": { alone: "Failed to sign in", tone: "danger" },
    halted: { alone: "Stopped everything", tone: "danger" },
    pruned: { alone: "Old state was pruned" },
    erased: { alone: "The thread was erased" },
    damaged: { alone: "The thread fails its check", tone: "danger" },
  } satisfies Record<string, Wording>),
);

const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export function wordsOf({ event, name, kind, facts }: Deed): { words: string; name?: string; tone?: Tone } {
  const { words, alone, tone } = WORDINGS.get(event) ?? { alone: capital(visible(event)) };
  if (kind === "failed") return { words: "A step failed", tone };
  if (kind === "start" && typeof facts.graph === "string") return { words: "Started", name: visible(facts.graph) };
  return name ? { words: words ?? alone, name: visible(name), tone } : { words: alone, tone };
}

/** One line of what a deed was about. */
export function gistOf({ kind, args, note, facts }: Deed): string {
  const { user: _user, tenant: _tenant, ...noted } = facts;
  const shown = Object.entries((kind === "noted" ? noted : args) ?? {}).filter(([, value]) => value !== null);
  return visible(shown.map(([name, value]) => `${name}: ${JSON.stringify(value)}`).join(", ") || note || "");
}

/** "agent:poster" is of the kind "agent". A user is shown with no kind. */
export function partsOf(actor: string): { name: string; kind?: string } {
  const [, kind, name = actor] = /^(?:user|(agent|graph)):(.*)$/s.exec(actor) ?? [];
  return { name, kind };
}

export function whoIs(actor: string): string {
  const { name, kind } = partsOf(actor);
  return visible(kind ? `${name} (${kind})` : name);
}

/** Whether two deeds of a thread are about the same call or request. */
export function belongTogether(one: Deed, other: Deed): boolean {
  return (["intent", "request"] as const).some((field) => one[field] !== null && one[field] === other[field]);
}
