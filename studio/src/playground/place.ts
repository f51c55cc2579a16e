/** Which conversations and which panel are open in this tab, so that a reload comes back to them. */

import { create } from "zustand";
import { createJSONStorage, persist } from "zustand/middleware";
import { useEditor } from "../editor/store";

type Place = {
  /** By the id of the assistant. */
  threads: Record<string, string | undefined>;
  panel: { flowId: string; name: "playground" | "assistant" } | null;
};

export const usePlace = create<Place>()(
  persist((): Place => ({ threads: {}, panel: null }), {
    name: "lockgate.playground",
    storage: createJSONStorage(() => sessionStorage),
  }),
);

/** The key of the thread in which a node was run alone, for as long as that is the flow's latest run. */
export const trialOf = (assistantId: string) => `${assistantId} trial`;

/** With no thread, the next message begins one. */
export function switchTo(assistantId: string, threadId?: string): void {
  usePlace.setState(({ threads }) => ({
    threads: { ...threads, [assistantId]: threadId, [trialOf(assistantId)]: undefined },
  }));
}

useEditor.subscribe(({ stored, panel: name }, before) => {
  const flowId = stored?.flow_id;
  if (flowId !== before.stored?.flow_id) {
    const { panel } = usePlace.getState();
    if (panel && panel.flowId === flowId) useEditor.setState({ panel: panel.name });
  } else if (name !== before.panel) {
    usePlace.setState({ panel: name === "playground" || name === "assistant" ? { flowId, name } : null });
  }
});
