import { visible } from "../../ui";
import { useEditor } from "../store";

/** A node's title, or else its id. One inside a sub-flow, such as "sub/mail", has only its id. */
export function NodeName({ id }: { id: string }) {
  const title = useEditor(({ flow }) => flow.nodes.find((node) => node.id === id)?.title);
  return <bdi className="fields-node-name">{visible(title || id)}</bdi>;
}
