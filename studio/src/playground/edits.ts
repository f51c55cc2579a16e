/** The Assistant's side of the open flow. */

import { useEditor } from "../editor/store";
import { useConversation, useStory } from "./conversation";
import { textOf } from "./protocol";
import type { Call } from "./story";

export const EDIT_TOOL = "edit_flow";

export const useAssistantId = () => useEditor(({ stored }) => `${stored.assistant_id}:assistant`);

/** The version that the Assistant last saved over, if it has made an edit in its latest turn. */
export function useReplacedVersion(): number | undefined {
  const { parts } = useStory(useConversation(useAssistantId()).latest);
  const edit = parts.findLast(
    (part): part is Call => part.kind === "call" && part.call.name === EDIT_TOOL && part.result?.status === "success",
  );
  const [, version] = (edit?.result && /"replaced":"(\d+)"/.exec(textOf(edit.result))) ?? [];
  return version ? Number(version) : undefined;
}
