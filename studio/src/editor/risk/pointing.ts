import { useEffect, useState } from "react";
import { useEditor } from "../store";

/** The paths that have the pointer or the focus. The canvas shows the latest, and then again the one before. */
let pointedAt: string[][] = [];

function show(paths: string[][]): void {
  pointedAt = paths;
  useEditor.setState({ highlight: paths.at(-1) ?? [] });
}

/** The props of a button that makes these nodes stand out, for as long as it is hovered or focused. */
export function usePointing(nodes: string[]) {
  const [isHovered, onHoverChange] = useState(false);
  const [isFocused, onFocusChange] = useState(false);
  const pointed = isHovered || isFocused ? nodes.join(" ") : "";
  useEffect(() => {
    if (!pointed) return;
    const path = pointed.split(" ");
    show([...pointedAt, path]);
    return () => show(pointedAt.filter((other) => other !== path));
  }, [pointed]);
  return { onHoverChange, onFocusChange };
}
