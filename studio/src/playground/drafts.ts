import { create } from "zustand";
import { useEditor } from "../editor/store";

const useDrafts = create<Record<string, string>>(() => ({}));

/** What is being typed for the open flow. It outlives its panel, which closes whenever another opens. */
export function useUnsent(name: string): [string, (text: string) => void] {
  const key = useEditor(({ stored }) => `${stored.flow_id} ${name}`);
  return [useDrafts((drafts) => drafts[key] ?? ""), (text) => useDrafts.setState({ [key]: text })];
}
