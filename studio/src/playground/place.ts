/** Which conversations and which panel are open in this tab, so that a reload comes back to them. */

import { create } from "zustand";
import { createJSONStorage, persist } from "zustand/middleware";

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

/** With no thread, the next message begins one. */
export function switchTo(assistantId: string, threadId?: string): void {
  usePlace.setState(({ threads }) => ({ threads: { ...threads, [assistantId]: threadId } }));
}
