/** Copy, cut and paste. What is on the clipboard is a flow's file, so it also goes between tabs and into editors. */

import { useEffect } from "react";
import { attempt, counted, toast } from "../../ui";
import { asFlow, type Flow } from "../flow";
import { isEditable, useEditor } from "../store";
import { insert, removeNodes, selectedPart } from "./commands";
import { withPositions } from "./edits";
import { rectOf } from "./geometry";
import { laidOut } from "./layout";
import { isForCanvas } from "./shortcuts";
import { useView, type View } from "./view";

function copy(event: ClipboardEvent): void {
  const part = selectedPart();
  if (!part.nodes.length || getSelection()?.toString()) return;
  event.preventDefault();
  event.clipboardData?.setData("text/plain", JSON.stringify(part, null, 2));
  if (event.type === "cut" && isEditable(useEditor.getState())) removeNodes();
  else toast(`Copied ${counted(part.nodes.length, "node")}.`);
}

function fileIn(text: string): Flow | undefined {
  try {
    const file = JSON.parse(text);
    return file?.lockgate_flow ? file : undefined;
  } catch {
    return undefined;
  }
}

function paste(event: ClipboardEvent, view: View): void {
  const { stored } = useEditor.getState();
  const file = fileIn(event.clipboardData?.getData("text/plain") ?? "");
  if (!file) {
    toast("There are no nodes on the clipboard. Select some and copy them first.");
    return;
  }
  void attempt(async () => {
    // Until the server has taken it for a flow, the file could hold anything.
    const laid = await laidOut(file);
    const { nodes } = asFlow(file);
    const part = nodes.every(({ at }) => at)
      ? withPositions(laid, new Map(nodes.map((node) => [node.id, rectOf(node)])))
      : laid;
    if (useEditor.getState().stored.flow_id === stored.flow_id) insert(part, view, view.area());
  });
}

export function useClipboard(): void {
  const view = useView();
  useEffect(() => {
    const listening = new AbortController();
    const heed = (event: ClipboardEvent) => {
      if (!isForCanvas()) return;
      if (event.type !== "paste") copy(event);
      else if (isEditable(useEditor.getState())) paste(event, view);
    };
    for (const type of ["copy", "cut", "paste"] as const) document.addEventListener(type, heed, listening);
    return () => listening.abort();
  }, [view]);
}
