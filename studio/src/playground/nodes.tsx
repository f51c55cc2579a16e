/** The open flow's nodes, as the playground names them and leads to them. */

import { useCatalog } from "../editor/catalog";
import { endOf, type Flow } from "../editor/flow";
import { inspect, useEditor } from "../editor/store";
import { Button } from "../ui";

export const nodesOf = (flow: Flow, ...types: string[]) => flow.nodes.filter(({ type }) => types.includes(type));

/** The output nodes that a node's text goes straight to. */
export function outputsFedBy(flow: Flow, id: string): string[] {
  const targets = flow.edges.filter(({ from }) => from === `${id}.text`).map(({ to }) => endOf(to)[0]);
  return nodesOf(flow, "chat_output", "text_output")
    .map((node) => node.id)
    .filter((output) => targets.includes(output));
}

export const useNode = (id: string) => useEditor(({ flow }) => flow.nodes.find((node) => node.id === id));

/** What the canvas calls a node. */
export function useTitle(id: string): string {
  const node = useNode(id);
  const component = useCatalog().get(node?.type ?? "");
  return node?.title || component?.title || id;
}

export function NodeButton({ id }: { id: string }) {
  const title = useTitle(id);
  return (
    useNode(id) && (
      <Button small onPress={() => inspect(id)}>
        <span className="clip playground-node-name">Go to {title}</span>
      </Button>
    )
  );
}
