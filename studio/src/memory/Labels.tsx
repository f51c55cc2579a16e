import { Lock, TriangleAlert } from "lucide-react";
import { Badge, visible } from "../ui";

type Sources = { tainted: readonly string[]; private?: readonly string[] };

const KINDS = [
  { field: "tainted", name: "Untrusted", tone: "warning", icon: TriangleAlert },
  { field: "private", name: "Private", tone: "private", icon: Lock },
] as const;

/** The sources that pass to each thread which reads the thing. */
export function Labels({ sources }: { sources: Sources }) {
  return (
    <div className="row wrap memory-labels">
      {sources.tainted.length === 0 && <Badge>No untrusted source</Badge>}
      {KINDS.flatMap(({ field, name, tone, icon }) =>
        sources[field]?.map((source) => (
          <Badge key={`${field} ${source}`} tone={tone} icon={icon}>
            {name}: {visible(source)}
          </Badge>
        )),
      )}
    </div>
  );
}
