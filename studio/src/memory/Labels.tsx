import { Badge, LabelBadge, visible } from "../ui";

type Sources = { tainted: readonly string[]; private?: readonly string[] };

const KINDS = [
  { field: "tainted", name: "Untrusted", label: "untrusted" },
  { field: "private", name: "Private", label: "private" },
] as const;

/** The sources that pass to each thread which reads the thing. */
export function Labels({ sources }: { sources: Sources }) {
  return (
    <div className="row wrap memory-labels">
      {sources.tainted.length === 0 && <Badge>No untrusted source</Badge>}
      {KINDS.flatMap(({ field, name, label }) =>
        sources[field]?.map((source) => (
          <LabelBadge key={`${field} ${source}`} label={label}>
            {name}: {visible(source)}
          </LabelBadge>
        )),
      )}
    </div>
  );
}
