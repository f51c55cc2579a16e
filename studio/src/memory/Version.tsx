import { Link } from "react-aria-components";
import { threadPath } from "../shell/paths";
import { Exact, GraphName, When } from "../ui";
import type { Item } from "./items";
import { Labels } from "./Labels";

const AUTHORS = { model: "the model", user: "you", application: "the application" };

/** What one version of an item says, and where that came from. */
export function Version({ item: { value, updated_at, provenance } }: { item: Item }) {
  const { author, agent, thread, run, expires_at, is_forgotten, labels } = provenance;
  return (
    <>
      {is_forgotten ? (
        <p className="muted">The model has forgotten this. Its history keeps the text for a while.</p>
      ) : (
        <Exact value={Object.keys(value).length === 1 && typeof value.text === "string" ? value.text : value} />
      )}
      <div className="row wrap memory-origin">
        <p className="muted small">
          {is_forgotten ? "Forgotten" : "Written"} <When time={updated_at} /> by {AUTHORS[author]}
          {agent && (
            <>
              {" "}
              (<GraphName name={agent} />)
            </>
          )}
          {thread && (
            <>
              {" in "}
              <Link href={threadPath(thread)}>{run ? `run ${run.slice(-8)}` : "a run"}</Link>
            </>
          )}
          {" · "}
          {expires_at ? (
            <>
              Expires <When time={expires_at} />
            </>
          ) : (
            "Never expires"
          )}
        </p>
        <Labels sources={labels} />
      </div>
    </>
  );
}
