/** Numbers and times, written the same way everywhere. */

const plain = new Intl.NumberFormat("en");
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const number = (value: number) => plain.format(value);
export const counted = (count: number, noun: string) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const dateTime = (time: string | number) => moment.format(new Date(time));

/** US dollars. A single call often costs less than a cent. */
export function dollars(amount: number | string): string {
  const value = Number(amount);
  return value > 0 && value < 0.0001 ? "<$0.0001" : `$${value.toFixed(value > 0 && value < 0.1 ? 4 : 2)}`;
}

export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

/** As in "1.2 s · 300 tokens · $0.0021". */
export function figures({ seconds, tokens, cost }: { seconds?: number; tokens?: number; cost?: number }): string {
  const parts = [seconds !== undefined && duration(seconds), tokens && counted(tokens, "token"), cost && dollars(cost)];
  return parts.filter(Boolean).join(" · ");
}

/** As in "5 minutes ago" or "in 2 days". */
export function fromNow(time: string | number): string {
  const seconds = (new Date(time).getTime() - Date.now()) / 1000;
  for (const [unit, size] of [
    ["day", 86_400],
    ["hour", 3600],
    ["minute", 60],
  ] as const) {
    if (Math.abs(seconds) >= size) return relative.format(Math.trunc(seconds / size), unit);
  }
  return seconds > 5 ? "in under a minute" : "just now";
}
