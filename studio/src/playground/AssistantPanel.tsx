import { Sparkles, Undo2 } from "lucide-react";
import { useEditor } from "../editor/store";
import { restoreVersion } from "../editor/toolbar/history";
import { attempt, Button, Empty, Notice } from "../ui";
import { Chat } from "./Chat";
import { Composer } from "./Composer";
import { say, useConversation } from "./conversation";
import { EDIT_TOOL, useAssistantId, useReplacedVersion } from "./edits";
import { Proposal } from "./Proposal";
import { Request, type RequestProps } from "./Request";

/** A conversation with the Assistant, which proposes edits of the open flow. */
export default function AssistantPanel() {
  const assistantId = useAssistantId();
  const { latest } = useConversation(assistantId);
  const empty = (
    <Empty title="Say what you want" icon={Sparkles}>
      Such as “let the agent search the web”, or “why does this flow not run?”. You see each change on the canvas before
      it is made.
    </Empty>
  );
  return (
    <Chat assistantId={assistantId} empty={empty} Request={AnyRequest}>
      <Composer latest={latest} placeholder="Ask for a change" onSend={(text) => say(assistantId, { text })}>
        <Applied />
      </Composer>
    </Chat>
  );
}

function AnyRequest(props: RequestProps) {
  return props.ask.kind === "approval" && props.ask.tool === EDIT_TOOL ? (
    <Proposal {...props} />
  ) : (
    <Request {...props} />
  );
}

/** Offers the way back, for as long as the Assistant's edit is the flow's last. */
function Applied() {
  const replaced = useReplacedVersion();
  const version = useEditor(({ stored }) => stored.version);
  if (replaced !== version - 1) return null;
  const button = (
    <Button
      small
      icon={Undo2}
      onPress={() => attempt(() => restoreVersion(replaced), `Version ${replaced} is restored.`)}
    >
      Restore version {replaced}
    </Button>
  );
  return (
    <Notice tone="good" action={button}>
      Applied as version {version}.
    </Notice>
  );
}
