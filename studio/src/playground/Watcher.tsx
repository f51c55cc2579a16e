import { useEffect } from "react";
import { reload } from "../editor/saving";
import { useEditor } from "../editor/store";
import { attempt } from "../ui";
import { useActivity, useLatestThread } from "./activity";
import { useReplacedVersion } from "./edits";

/**
 * Keeps the canvas in step with the flow's latest run, and with the Assistant's edits.
 * It is a component and no hook, so that a streamed word draws nothing else again.
 */
export function Watcher() {
  const activity = useActivity(useLatestThread().latest);
  const replaced = useReplacedVersion();
  const stored = useEditor((editor) => editor.stored);

  useEffect(() => {
    const shown = Object.fromEntries(activity);
    const isShown = JSON.stringify(shown) === JSON.stringify(useEditor.getState().activity);
    if (!isShown) useEditor.setState({ activity: shown });
  }, [activity]);

  const isBehind = replaced !== undefined && stored.version <= replaced;
  useEffect(() => {
    if (isBehind) void attempt(reload);
  }, [isBehind]);
  return null;
}
