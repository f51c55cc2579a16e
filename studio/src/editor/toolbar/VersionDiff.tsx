import type { ReactNode } from "react";
import { api, type Schemas } from "../../api/client";
import { asText, Badge, counted, Diff, Loaded, signed, type Tone, visible } from "../../ui";
import { edgeId } from "../flow";

type Props = { flowId: string; version: number; since?: number };

/** What changed in a version `since` another, by default the one before it. */
export function VersionDiff({ flowId, version, since }: Props) {
  const params = { path: { flow_id: flowId, version }, query: { since } };
  const query = api.useQuery("get", "/flows/{flow_id}/versions/{version}/diff", { params }, { staleTime: "static" });
  return (
    <Loaded query={query} what="the changes">
      {(diff) => <Changes diff={diff as Schemas["FlowDiff"]} />}
    </Loaded>
  );
}

function Changes({ diff }: { diff: Schemas["FlowDiff"] }) {
  const nodes = (verb: string, tone: Tone, list: Schemas["Node"][]) =>
    list.map(({ id, type, title, values = {} }) => (
      <Entry key={id} verb={verb} tone={tone} subject={`${title || id} (${type})`}>
        {Object.keys(values).length > 0 && (
          <details>
            <summary className="muted small">{counted(Object.keys(values).length, "value")}</summary>
            {Object.entries(values).map(([field, value]) => (
              <Lines key={field} field={field} lines={linesOf(tone === "good" ? "+" : "-", value)} />
            ))}
          </details>
        )}
      </Entry>
    ));
  const edges = (verb: string, tone: Tone, list: Schemas["Edge"][]) =>
    list.map((edge) => <Entry key={edgeId(edge)} verb={verb} tone={tone} subject={edgeId(edge)} />);
  if (!Object.values(diff).some((part) => Array.isArray(part) && part.length))
    return <p className="muted">No changes.</p>;
  return (
    <ul className="bare toolbar-diff" aria-label="Changes">
      {diff.about.length > 0 && <Changed subject="The flow" fields={diff.about} />}
      {diff.changed.map(({ id, fields }) => (
        <Changed key={id} subject={id} fields={fields} />
      ))}
      {nodes("Added", "good", diff.added)}
      {nodes("Removed", "danger", diff.removed)}
      {edges("Connected", "good", diff.connected)}
      {edges("Disconnected", "danger", diff.disconnected)}
      {diff.moved.length > 0 && <Entry verb="Moved" subject={counted(diff.moved.length, "node")} />}
      {diff.groups.length > 0 && <Entry verb="Regrouped" subject={counted(diff.groups.length, "group")} />}
    </ul>
  );
}

function Changed({ subject, fields }: { subject: string; fields: Schemas["FieldChange"][] }) {
  return (
    <Entry verb="Changed" tone="warning" subject={subject}>
      {fields.map(({ field, lines, ...value }) => (
        <Lines
          key={field}
          field={field.replace(/^values\./, "")}
          lines={lines.length ? lines : [...linesOf("-", value.old), ...linesOf("+", value.new)]}
        />
      ))}
    </Entry>
  );
}

type EntryProps = { verb: string; tone?: Tone; subject: string; children?: ReactNode };

function Entry({ verb, tone, subject, children }: EntryProps) {
  return (
    <li>
      <p className="row">
        <Badge tone={tone}>{verb}</Badge> {visible(subject)}
      </p>
      {children}
    </li>
  );
}

const linesOf = (sign: "+" | "-", value: unknown) => (value === null ? [] : signed(sign, asText(value)));

function Lines({ field, lines }: { field: string; lines: string[] }) {
  return (
    <div>
      <p className="muted small">{visible(field)}</p>
      <Diff text={lines.join("\n")} />
    </div>
  );
}
