import { typeOf, type Values } from "../api/json";
import { Exact, visible } from "../ui";
import "./approvals.css";

/** Named values, each whole. The type tells the text "5" from the number. */
export function ValueList({ values }: { values: Values }) {
  return (
    <dl className="request-values">
      {Object.entries(values).map(([name, value]) => (
        <div key={name}>
          <dt>
            <code>{visible(name)}</code>{" "}
            <span className="muted small">{value === "" ? "empty text" : typeOf(value)}</span>
          </dt>
          <dd>
            <Exact value={value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}
