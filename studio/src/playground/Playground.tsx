import { MessagesSquare } from "lucide-react";
import type { Schemas } from "../api/client";
import type { Upload } from "../api/files";
import { useCatalog } from "../editor/catalog";
import { withCode } from "../editor/fields/withCode";
import { endOf, type Flow } from "../editor/flow";
import { Fix } from "../editor/inspector/Fix";
import { keyOf } from "../editor/inspector/Problem";
import { useEditor, useMayRun } from "../editor/store";
import { Empty, Notice, visible } from "../ui";
import { Chat } from "./Chat";
import { Composer } from "./Composer";
import { say, useConversation } from "./conversation";
import { useUnsent } from "./drafts";
import { NodeButton, nodesOf, useTitle } from "./nodes";
import { PayloadField, payloadIn } from "./Payload";
import { Request } from "./Request";

/** Runs the open flow, and shows what it says and does. */
export default function Playground() {
  const assistantId = useEditor(({ stored }) => stored.assistant_id);
  const flow = useEditor((editor) => editor.flow);
  const { latest } = useConversation(assistantId);
  const [payload, setPayload] = useUnsent("payload");
  const isChat = nodesOf(flow, "chat_input").length > 0;
  const [webhook] = nodesOf(flow, "webhook");
  const fileNode = openFileNode(flow);

  if (!useMayRun()) {
    return <Empty title="You may not run this flow">Ask its owner, or an admin, for the right to run it.</Empty>;
  }

  const onSend = async (text: string, files: Upload[]) => {
    const path = files.map((file) => file.file_id).join("\n");
    const given = fileNode && path ? { tweaks: { [fileNode]: { path } } } : { attached: files };
    await say(assistantId, { text, files, ...given, payload: webhook && payloadIn(payload) });
  };
  const empty = (
    <Empty title="Try your flow" icon={MessagesSquare}>
      {isChat ? "Write to it below." : "Press Run."} Its nodes light up on the canvas, and anything risky asks you here
      first.
    </Empty>
  );
  return (
    <Chat assistantId={assistantId} empty={empty} Request={Request}>
      <Composer
        latest={latest}
        placeholder={isChat ? "Write to your flow" : undefined}
        takesFiles={isChat || !!fileNode}
        isOptional={!isChat || !!webhook}
        onSend={onSend}
      >
        <Errors fileNode={fileNode} />
        {fileNode && <FilesHint id={fileNode} />}
        {webhook && <PayloadField webhook={webhook} value={payload} onChange={setPayload} />}
      </Composer>
    </Chat>
  );
}

/** A file node that no edge feeds. One that is fed by the message gets its attachments anyway. */
function openFileNode(flow: Flow): string | undefined {
  return nodesOf(flow, "file").find(({ id }) => !flow.edges.some(({ to }) => endOf(to)[0] === id))?.id;
}

function FilesHint({ id }: { id: string }) {
  return <p className="muted small">Files that you attach go to the node “{useTitle(id)}”, for one run.</p>;
}

/** An attachment makes up for the file that `fileNode` lacks. */
function Errors({ fileNode }: { fileNode?: string }) {
  const problems = useEditor(({ check }) => check)?.problems;
  const errors = problems?.filter(
    ({ is_warning, node, field }) => !is_warning && !(node === fileNode && field === "path"),
  );
  if (!errors?.length) return null;
  return (
    <section className="playground-errors" aria-label="To fix before it can run">
      <h3>To fix before it can run</h3>
      {errors.map((problem) => (
        <Notice key={keyOf(problem)} tone="warning" action={<Remedies problem={problem} />}>
          {withCode(visible(problem.message))}
        </Notice>
      ))}
    </section>
  );
}

function Remedies({ problem }: { problem: Schemas["FlowProblem"] }) {
  const node = useEditor(({ flow }) => flow.nodes.find(({ id }) => id === problem.node));
  const component = useCatalog().get(node?.type ?? "");
  if (!node) return null;
  // Only the inspector knows the ports that a node's settings add, and so which of its values are left over.
  const isMissingSecret = problem.message.includes("`lockgate secrets set ");
  return (
    <>
      {component && isMissingSecret && <Fix problem={problem} node={node} component={component} />}
      <NodeButton id={node.id} />
    </>
  );
}
