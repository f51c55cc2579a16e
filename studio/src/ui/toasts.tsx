import { X } from "lucide-react";
import { create } from "zustand";
import { messageOf } from "../api/client";
import { IconButton } from "./buttons";

type Toast = { id: number; text: string; isError: boolean };

const useToasts = create<Toast[]>(() => []);
const dismiss = (id: number) => useToasts.setState((all) => all.filter((each) => each.id !== id), true);
let count = 0;

/** Tell of something that has happened. An error stays until it is dismissed. */
export function toast(text: string, isError = false): void {
  const id = ++count;
  useToasts.setState((all) => [...all.filter((each) => each.text !== text).slice(-2), { id, text, isError }], true);
  if (!isError) setTimeout(() => dismiss(id), 4000);
}

/** Do something that has no place of its own to show an error. */
export async function attempt(work: () => Promise<unknown>, done?: string): Promise<void> {
  try {
    await work();
    if (done) toast(done);
  } catch (error) {
    toast(messageOf(error), true);
  }
}

export function Toasts() {
  return (
    <section className="toasts" aria-label="Notifications" aria-live="polite" data-react-aria-top-layer>
      {useToasts().map(({ id, text, isError }) => (
        <div key={id} className={`toast row ${isError ? "danger" : ""}`}>
          <span className="grow">{text}</span>
          <IconButton label="Dismiss" icon={X} onPress={() => dismiss(id)} />
        </div>
      ))}
    </section>
  );
}
