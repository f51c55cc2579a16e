/** Positions from the server, which lays out flows for the Assistant and the importer too. */

import { useEffect } from "react";
import { http, messageOf } from "../../api/client";
import { attempt, toast } from "../../ui";
import { asFlow, type Flow, type FlowNode } from "../flow";
import { change, useEditor } from "../store";
import { withPositions } from "./edits";
import { CARD, GAP, isPlaced, rectOf, roomFor } from "./geometry";
import { currentScene, sceneOf } from "./scene";
import { useDrawing } from "./state";
import type { View } from "./view";

/** The flow with each of its nodes placed afresh. The server refuses one that is not valid, and says why. */
export async function laidOut(flow: Flow): Promise<Flow> {
  const { data } = await http.POST("/flows/layout", { body: { flow } });
  return data ? asFlow(data.flow) : flow;
}

/** Some of the scene's nodes, laid out at the size that they were drawn. What they hold has no bearing on that. */
async function arranged(ids: string[]): Promise<FlowNode[]> {
  const { flow, nodes } = currentScene();
  const outlines = ids
    .flatMap((id) => nodes.get(id) ?? [])
    .map((node): FlowNode => {
      const { width, height } = rectOf(node);
      return { id: node.id, type: node.type, size: [width, height] };
    });
  return (await laidOut({ ...flow, nodes: outlines })).nodes;
}

export function tidy(view: View): void {
  const { stored } = useEditor.getState();
  void attempt(async () => {
    const nodes = await arranged([...currentScene().nodes.keys()]);
    if (useEditor.getState().stored.flow_id !== stored.flow_id) return;
    const placed = new Map(nodes.map((node) => [node.id, rectOf(node)]));
    change((flow) => withPositions(flow, placed));
    useDrawing.setState({ placed });
    view.start();
  });
}

/** Lay out the nodes that have no position, clear of the others. If the server does not answer, they go in a row. */
export function usePlacing(): void {
  const { nodes } = useEditor(sceneOf);
  const unplaced = useDrawing((drawing) =>
    [...nodes.values()].flatMap((node) => (isPlaced(node, drawing) ? [] : node.id)).join(),
  );
  useEffect(() => {
    if (!unplaced) return;
    let isWanted = true;
    const ids = unplaced.split(",");
    const inRow = (error: unknown) => {
      toast(`The flow could not be laid out. ${messageOf(error)}`, true);
      return ids.map((id, index): FlowNode => ({ id, type: "", at: [index * (CARD.width + GAP), 0] }));
    };
    void arranged(ids)
      .catch(inRow)
      .then(
        (laid) => isWanted && useDrawing.setState(({ placed }) => ({ placed: new Map([...placed, ...roomFor(laid)]) })),
      );
    return () => {
      isWanted = false;
    };
  }, [unplaced]);
}
