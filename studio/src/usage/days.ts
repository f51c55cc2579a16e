/** What was used on each day, and the things of which it is measured. Days are in UTC, as the caps' are. */

import type { Schemas } from "../api/client";
import { dollars, number } from "../ui";

export type Day = Schemas["DayUsage"];
export type Used = Omit<Day, "day">;

export type Measure = {
  title: string;
  of: (used: Used) => number;
  write: (value: number) => string;
  writeTick: (value: number) => string;
  /** The finest step of an axis. */
  grain: number;
};

/** The periods that can be chosen, in days. */
export const SPANS = [7, 30, 90];

const DAY_MS = 86_400_000;

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const monthAndDay = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const counts = { write: number, writeTick: short.format, grain: 1 };

export const RUNS: Measure = { title: "Runs", of: (used) => used.runs, ...counts };
export const TOKENS: Measure = { title: "Tokens", of: (used) => used.input_tokens + used.output_tokens, ...counts };
export const COST: Measure = {
  title: "Cost",
  of: (used) => used.cost,
  write: dollars,
  writeTick: (value) => `$${value > 0.01 && value < 1 ? value.toFixed(2) : short.format(value)}`,
  grain: 0.0001,
};

export const nameOf = (day: string) => monthAndDay.format(new Date(day));

export function total(all: readonly Used[]): Used {
  const sum = (field: keyof Used) => all.reduce((sum, used) => sum + used[field], 0);
  return {
    runs: sum("runs"),
    input_tokens: sum("input_tokens"),
    output_tokens: sum("output_tokens"),
    cost: sum("cost"),
  };
}

/** Each of the last `count` days, the oldest first. `given` may lack a day, or have it once for each user. */
export function lastDays(given: readonly Day[], count: number): Day[] {
  // The server's midnight may come before this machine's.
  const today = given.reduce((latest, { day }) => Math.max(latest, Date.parse(day)), Date.now());
  return Array.from({ length: count }, (_, index) => {
    const day = new Date(today - (count - 1 - index) * DAY_MS).toISOString().slice(0, 10);
    return { day, ...total(given.filter((each) => each.day === day)) };
  });
}

/** What each user has used in the last `count` days, the costliest first. */
export function byUser(given: readonly Schemas["UserDayUsage"][], count: number): (Used & { user: string })[] {
  const wanted = new Set(lastDays(given, count).map(({ day }) => day));
  const within = given.filter(({ day }) => wanted.has(day));
  return [...Map.groupBy(within, ({ user }) => user)]
    .map(([user, days]) => ({ user, ...total(days) }))
    .sort((a, b) => b.cost - a.cost || TOKENS.of(b) - TOKENS.of(a));
}
