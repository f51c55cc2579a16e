/** The server's analysis, arranged for reading. */

import type { Schemas } from "../../api/client";

export type Guard = Schemas["Guard"];
export type Path = Schemas["RiskPath"];
export type Action = Schemas["ActionRisk"] & { paths: Path[] };

/** How far an action can go with nobody asked, the furthest first. */
export const STANDINGS = ["unasked", "clean", "asks"] as const;
export type Standing = (typeof STANDINGS)[number];

/** The node on this canvas that an id, such as "sub/mail", is or lies within. */
export const outerOf = (id: string) => id.replace(/\/.*/s, "");

export const nodesOf = ({ source, route, action }: Path) => [...new Set([source, ...route, action].map(outerOf))];

export function standingOf({ when_clean, at_worst, paths }: Action): Standing {
  const guards = [when_clean, at_worst, ...paths.map(({ guard }) => guard)];
  if (guards.some(({ verdict }) => verdict === "granted")) return "unasked";
  return guards.some(({ verdict }) => verdict === "runs") ? "clean" : "asks";
}

const BY_GRAVITY = ["undeclared", "irreversible", "send", "write", "fetch"];

/** Each action with its paths, the gravest effect first. A grant does not move it from under the eye. */
export function actionsIn({ actions, paths }: Schemas["FlowRisk"]): Action[] {
  const rank = ({ effect }: Action) => BY_GRAVITY.indexOf(effect);
  return actions
    .map((action) => ({
      ...action,
      paths: paths.filter((path) => path.action === action.node && path.tool === action.tool),
    }))
    .sort((one, other) => rank(one) - rank(other));
}

/** A guard that asks says whom and unless what in its first sentence. The rest is why, and names the source. */
export function partsOf({ verdict, text }: Guard): { rule: string; why: string } {
  const end = verdict === "asks" ? text.indexOf(". ") + 1 : 0;
  return end ? { rule: text.slice(0, end), why: text.slice(end + 1) } : { rule: text, why: "" };
}

/** The paths that have the same guard, those that run unasked first. */
export function byGuard(paths: Path[]): { guard: Guard; paths: Path[] }[] {
  return [...Map.groupBy(paths, ({ guard }) => partsOf(guard).rule).values()]
    .map((same) => ({ guard: (same[0] as Path).guard, paths: same }))
    .sort((one, other) => +(one.guard.verdict === "asks") - +(other.guard.verdict === "asks"));
}

/** The clauses of the reason that these paths have in common. */
export function sharedWhy(paths: Path[]): string {
  const reasons = paths.map(({ guard }) => partsOf(guard).why.replace(/\.$/, "").split(", and "));
  const shared = reasons[0]
    ?.filter((clause, index) => reasons.every((other) => other[index] === clause))
    .join(", and ");
  return shared ? `${shared}.` : "";
}
