/** A run's server-sent events, with none missed or repeated when the connection is lost. */

import { queryOptions } from "@tanstack/react-query";
import { hasStatus, mayPass, ROOT, send } from "../api/client";
import { isOpen, type Run, type RunEvent } from "./protocol";

/** `isLost` holds while it is trying to reconnect. */
export type Log = { events: RunEvent[]; isLost?: boolean; isWhole?: boolean };

const RECONNECT_MS = 1000;
const GONE = 410;

/** It grows in the cache while it is read, and goes on from there if it is read again. `onEnd` hears of a live end. */
export function logOf(threadId: string, runId: string, onEnd: () => Promise<void>) {
  const url = `${ROOT}/threads/${encodeURIComponent(threadId)}/runs/${runId}`;
  return queryOptions<Log>({
    queryKey: ["run-log", runId],
    staleTime: ({ state }) => (state.data?.isWhole ? "static" : 0),
    structuralSharing: false,
    networkMode: "always",
    queryFn: async ({ client, queryKey, signal }) => {
      let events = client.getQueryData<Log>(queryKey)?.events ?? [];
      for (;;) {
        try {
          const headers = { "Last-Event-ID": String(events.at(-1)?.id ?? 0) };
          for await (const batch of batchesIn(await send(new Request(`${url}/stream`, { headers, signal })))) {
            events = [...events, ...batch];
            client.setQueryData<Log>(queryKey, { events });
          }
          // A proxy can end a stream as politely as the server does.
          const run: Run = await (await send(new Request(url, { signal }))).json();
          if (!isOpen(run)) break;
        } catch (error) {
          if (hasStatus(error, GONE)) break;
          if (signal.aborted || !mayPass(error)) throw error;
          client.setQueryData<Log>(queryKey, { events, isLost: true });
        }
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
      await onEnd();
      return { events, isWhole: true };
    },
  });
}

async function* batchesIn(response: Response): AsyncGenerator<RunEvent[]> {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop() ?? "";
    yield blocks.flatMap(eventIn);
  }
}

/** Pulses and the closing error have no id. The run itself tells of that error. */
function eventIn(block: string): RunEvent[] {
  const lines = block.split("\n");
  const field = (name: string) => lines.find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
  const id = field("id");
  return id ? [{ id: Number(id), name: field("event"), data: JSON.parse(field("data") ?? "null") } as RunEvent] : [];
}
