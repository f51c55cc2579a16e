import { visible } from "../ui";
import "./approvals.css";

const MARKS: Record<string, string | undefined> = { "+": "added", "-": "removed", "@": "muted", "~": "changed" };

/** Text in which a line's first character says whether it is added or removed. Nothing but colour is added. */
export function Diff({ text }: { text: string }) {
  const lines = visible(text.replace(/\n$/, "")).split("\n");
  return (
    <pre className="request-diff">
      {lines.map((line, index) => (
        <span key={index} className={MARKS[line.charAt(0)]}>
          {`${line}\n`}
        </span>
      ))}
    </pre>
  );
}

/** A list in prose also has lines that start with "-", so those alone do not make a diff. */
export const isDiff = (text: string) => /^(@@ |\+|~ )/m.test(text);
