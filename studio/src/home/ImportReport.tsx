import type { Schemas } from "../api/client";
import { asFlow } from "../editor/flow";
import { placeName } from "../editor/toolbar/credentials";
import { counted, visible } from "../ui";
import "./dialogs.css";

type Line = [subject: string, said?: string];

/** What an import did, with what is left to do first. */
export function ImportReport({ imported }: { imported: Schemas["ImportedFlow"] }) {
  const { report, removed } = imported;
  const flow = asFlow(imported.flow);
  const credentials = (
    <Part
      title="Credentials taken out"
      advice="A flow holds none. Store each as a secret in Settings, and use its name."
      lines={removed.map((place) => [placeName(flow, place)])}
    />
  );
  if (!report) {
    return (
      <>
        <p>
          It has {counted(flow.nodes.length, "node")} and {counted(flow.edges.length, "edge")}. It brings no grants, and
          starts no schedule.
        </p>
        {credentials}
      </>
    );
  }
  const nodes = report.nodes.filter(({ type }) => type !== "note");
  const mapped = nodes.filter(({ type }) => type !== "placeholder");
  return (
    <>
      <div className="home-tallies">
        <Tally part={mapped.length} whole={nodes.length} what="nodes mapped" />
        <Tally part={report.edges_kept} whole={report.edges_in} what="edges kept" />
      </div>
      <Part
        title="Placeholders"
        advice="Replace these before the flow can run."
        lines={report.placeholders.map(({ id, reason }) => [id, reason])}
      />
      <Part
        title="Edges that fit no port"
        advice="Move or remove them."
        lines={report.edges_to_fix.map((edge) => [edge])}
      />
      <Part title="Secrets to store" advice="Add them in Settings." lines={report.secrets.map((name) => [name])} />
      {credentials}
      <Part
        title="Changed"
        lines={report.nodes.flatMap(({ id, changes = [] }) => changes.map((said): Line => [id, said]))}
      />
      <Part
        title="Left out"
        lines={nodes.filter(({ left }) => left?.length).map(({ id, left }) => [id, left?.join(", ")])}
      />
      <Part title="Mapped" lines={mapped.map(({ id, original, type }) => [id, `${original} → ${type}`])} />
    </>
  );
}

function Tally({ part, whole, what }: { part: number; whole: number; what: string }) {
  return (
    <p className="home-tally" data-whole={part === whole}>
      <strong>
        {part} of {whole}
      </strong>{" "}
      {what}
    </p>
  );
}

/** A part with `advice` asks for something, and so starts open. */
function Part({ title, advice, lines }: { title: string; advice?: string; lines: Line[] }) {
  if (!lines.length) return null;
  return (
    <details className="home-fold" open={!!advice}>
      <summary>
        {title} <span className="muted">{lines.length}</span>
      </summary>
      {advice && <p className="muted">{advice}</p>}
      <ul className="bare home-lines" aria-label={title}>
        {[...new Map(lines.map((line) => [line.join("\n"), line]))].map(([key, [subject, said]]) => (
          <li key={key}>
            <code>{visible(subject)}</code>
            {said && <span>{visible(said)}</span>}
          </li>
        ))}
      </ul>
    </details>
  );
}
