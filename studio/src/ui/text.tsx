/** Text that somebody else wrote, shown exactly. */

import { Copy } from "lucide-react";
import { IconButton } from "./buttons";
import { dateTime, fromNow } from "./format";
import { attempt } from "./toasts";

const HIDDEN = /(?![\n\t])[\p{Cc}\p{Cf}\p{Co}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** Spells out control, invisible and direction-changing characters, so that what is approved is what was seen. */
export function visible(text: string): string {
  return text.replace(HIDDEN, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

/** Any JSON value as text, and none as "". `String` would throw on an object that has the key "toString". */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : value === undefined || value === null ? "" : JSON.stringify(value);
}

/** Text as it is, and anything else as JSON, whole and with nothing hidden. With `copy`, that is its button's label. */
export function Exact({ value, copy }: { value: unknown; copy?: string }) {
  const text = typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "");
  return (
    <div className="exact">
      <pre>{visible(text)}</pre>
      {copy && <IconButton label={copy} icon={Copy} onPress={() => copyText(text)} />}
    </div>
  );
}

export function copyText(text: string): void {
  void attempt(async () => {
    if (!navigator.clipboard) throw new Error("The browser allows copying only over HTTPS. Select the text instead.");
    await navigator.clipboard.writeText(text);
  }, "Copied.");
}

export function download(name: string, content: Blob): void {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(content) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function When({ time }: { time: string | number }) {
  return (
    <time dateTime={new Date(time).toISOString()} title={dateTime(time)}>
      {fromNow(time)}
    </time>
  );
}
