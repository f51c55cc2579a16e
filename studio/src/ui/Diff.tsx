import { visible } from "./text";

const MARKS: Record<string, string | undefined> = { "+": "added", "-": "removed", "@": "muted", "~": "changed" };

/** Text in which a line's first character says whether it is added or removed. Nothing but colour is added. */
export function Diff({ text }: { text: string }) {
  const lines = visible(text.replace(/\n$/, "")).split("\n");
  return (
    <pre className="diff">
      {lines.map((line, index) => (
        <span key={index} className={MARKS[line.charAt(0)]}>
          {`${line}\n`}
        </span>
      ))}
    </pre>
  );
}

export const signed = (sign: "+" | "-", text: string) => text.split("\n").map((line) => `${sign} ${line}`);
