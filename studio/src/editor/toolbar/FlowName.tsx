import { type KeyboardEvent, useState } from "react";
import { change, isEditable, useEditor } from "../store";

/** The flow's name, which its editors change in place. */
export function FlowName() {
  const name = useEditor((state) => state.flow.name);
  const isFixed = !useEditor(isEditable);
  const [typed, setTyped] = useState<string | null>(null);
  const commit = () => {
    const next = typed?.trim();
    if (next && next !== name) change((flow) => ({ ...flow, name: next }));
    setTyped(null);
  };
  const onKeyDown = ({ key, nativeEvent }: KeyboardEvent) => {
    if (key === "Enter" && !nativeEvent.isComposing) commit();
    if (key === "Escape") setTyped(null);
  };
  return (
    <h1 className="toolbar-name">
      <span aria-hidden={!isFixed} className="clip">
        {typed ?? name}
      </span>
      {!isFixed && (
        <input
          aria-label="Flow name"
          value={typed ?? name}
          maxLength={200}
          spellCheck={false}
          onChange={(event) => setTyped(event.target.value)}
          onBlur={commit}
          onKeyDown={onKeyDown}
        />
      )}
    </h1>
  );
}
