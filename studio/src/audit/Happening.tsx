import { GraphName } from "../ui";
import { type Deed, wordsOf } from "./deeds";

/** What happened, in a few words. */
export function Happening({ deed }: { deed: Deed }) {
  const { words, name, tone } = wordsOf(deed);
  return (
    <span className="audit-happening" data-tone={tone}>
      {words} {name && <code>{deed.kind === "start" ? <GraphName name={name} /> : name}</code>}
    </span>
  );
}
