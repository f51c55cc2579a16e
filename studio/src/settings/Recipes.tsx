import { Exact } from "../ui";

/** What the operator types or writes to make a change, under what each is for. */
export function Recipes({ recipes }: { recipes: Record<string, string> }) {
  return (
    <div className="card stack">
      {Object.entries(recipes).map(([purpose, text]) => (
        <div key={purpose} className="field">
          <p className="label">{purpose}</p>
          <Exact value={text} copy={`Copy: ${purpose}`} />
        </div>
      ))}
    </div>
  );
}
