/** A thread with a flow or with its Assistant, as turns. The server has all of it, so any page can pick it up. */

import { queryOptions, skipToken, useQueries, useQuery } from "@tanstack/react-query";
import { useEffect, useMemo } from "react";
import { hasStatus, http, queries, refresh } from "../api/client";
import type { Upload } from "../api/files";
import { saveNow } from "../editor/saving";
import { switchTo, usePlace } from "./place";
import { type Ask, isOpen, type Message, type Note, type Run, type State, textOf } from "./protocol";
import { storyIn, storyOf } from "./story";
import { type Log, logOf } from "./stream";

/** One input and all that came of it. Each answer to a request adds a run, and `run` is the latest. */
export type Turn = Note & { threadId: string; runs: Run[]; run: Run; replies: Message[]; asks: Ask[] };
export type Phase = "running" | "waiting" | "over";

/** `attached` files are parts of the message. `files` are all that the user gave, however they reach the flow. */
type Prompt = { text: string; files?: Upload[]; attached?: Upload[]; tweaks?: object; payload?: unknown };

type Standing = { runs: Run[]; state: State; asks: Ask[] };

const MOST_RUNS = 100;
const NOTED_CHARS = 300;
const WAITING_MS = 2000;

export const phaseOf = ({ run, asks }: Turn): Phase => (isOpen(run) ? "running" : asks.length ? "waiting" : "over");

const pathOf = (threadId: string) => ({ path: { thread_id: threadId } });
const keyOf = (threadId?: string) => ["conversation", threadId];

export const reread = (threadId: string) => queries.invalidateQueries({ queryKey: keyOf(threadId) });

function standingOf(threadId?: string) {
  return queryOptions<Standing>({
    queryKey: keyOf(threadId),
    queryFn: threadId ? () => read(threadId) : skipToken,
    // A request can be answered in the inbox, or by somebody else.
    refetchInterval: ({ state }) => !!state.data?.asks.length && WAITING_MS,
  });
}

async function read(threadId: string): Promise<Standing> {
  const params = pathOf(threadId);
  const listed = await http.GET("/threads/{thread_id}/runs", { params: { ...params, query: { limit: MOST_RUNS } } });
  const runs = (listed.data as Run[]).toReversed();
  // The state holds every attachment, so it is not read again for nothing.
  const known = queries.getQueryState<Standing>(keyOf(threadId));
  if (known?.data && !known.isInvalidated && JSON.stringify(known.data.runs) === JSON.stringify(runs))
    return known.data;
  const [thread, steps] = await Promise.all([
    http.GET("/threads/{thread_id}", { params }),
    http.GET("/threads/{thread_id}/steps", { params: { ...params, query: { limit: 1 } } }),
  ]);
  // Stopping a paused run leaves its questions on record, though nothing waits for them.
  const asks = steps.data?.runs[0]?.status === "stopped" ? [] : (steps.data?.requests ?? []);
  return { runs, state: (thread.data?.values ?? {}) as State, asks };
}

function turnsOf(threadId: string, { runs, state, asks }: Standing): Turn[] {
  const messages = state.messages ?? [];
  const turnOf = (run: Run) => run.metadata.turn ?? run.run_id;
  return [...new Set(runs.map(turnOf))].map((turn) => {
    const own = runs.filter((run) => turnOf(run) === turn);
    const run = own.at(-1) as Run;
    const start = messages.findIndex(({ id }) => id === turn);
    const [prompt, ...later] = start < 0 ? [] : messages.slice(start);
    const end = later.findIndex(({ type }) => type === "human");
    return {
      threadId,
      turn,
      run,
      runs: own,
      said: prompt ? textOf(prompt) : (run.metadata.said ?? ""),
      files: run.metadata.files ?? [],
      replies: end < 0 ? later : later.slice(0, end),
      asks: run === runs.at(-1) && run.status === "success" ? asks : [],
    };
  });
}

function useThread(threadId?: string) {
  const query = useQuery(standingOf(threadId));
  const { data } = query;
  const turns = useMemo(() => (threadId && data ? turnsOf(threadId, data) : []), [threadId, data]);
  return { threadId, query, turns, latest: turns.at(-1) };
}

/** The conversation that is open with an assistant. */
export function useConversation(assistantId: string) {
  const thread = useThread(usePlace(({ threads }) => threads[assistantId]));
  const isGone = hasStatus(thread.query.error, 404);
  useEffect(() => {
    if (isGone) switchTo(assistantId);
  }, [isGone, assistantId]);
  return thread;
}

const joined = (logs: { data?: Log; error: Error | null }[]) => ({
  logs: logs.map(({ data }) => data),
  error: logs.find(({ error }) => error)?.error,
});

/** What has happened in a turn so far. It follows the runs that are still going. */
export function useStory(turn?: Turn) {
  const { logs, error } = useQueries({
    queries: (turn?.runs ?? []).map((run) =>
      logOf(turn?.threadId ?? "", run.run_id, async () => turn && (isOpen(run) ? ended(turn.threadId) : undefined)),
    ),
    combine: joined,
  });
  const replies = turn?.replies;
  return useMemo(() => {
    const hasExpired = logs[0]?.isWhole && !logs[0].events.length;
    const story = hasExpired ? storyIn(replies ?? []) : storyOf(logs.flatMap((log) => log?.events ?? []));
    return { ...story, error, isLost: logs.some((log) => log?.isLost) };
  }, [logs, replies, error]);
}

async function ended(threadId: string): Promise<void> {
  void refresh("/approvals");
  await reread(threadId);
}

/** Save the flow, and begin a turn in the open conversation or else in a new one. */
export async function say(assistantId: string, prompt: Prompt): Promise<void> {
  const { text, files = [], attached = [], ...input } = prompt;
  await saveNow();
  const turn = crypto.getRandomValues(new BigUint64Array(1)).join("");
  const note: Note = { turn, said: [...text].slice(0, NOTED_CHARS).join(""), files: files.map(({ name }) => name) };
  const parts = attached.map(({ file_id }) => ({ type: "file", file_id }));
  const content = parts.length ? [{ type: "text", text }, ...parts] : text;
  const known = usePlace.getState().threads[assistantId];
  const threadId = known ?? (await begin(assistantId, note.said || note.files.join(", ")));
  try {
    await http.POST("/threads/{thread_id}/runs", {
      params: pathOf(threadId),
      body: {
        assistant_id: assistantId,
        input: { ...input, messages: content.length ? [{ id: turn, role: "user", content }] : [] },
        metadata: note,
        stream_mode: ["agent", "tasks"],
      },
    });
  } catch (error) {
    if (!known) void erase(assistantId, threadId).catch(() => {});
    throw error;
  }
  await (known ? reread(threadId) : queries.prefetchQuery(standingOf(threadId)));
  switchTo(assistantId, threadId);
}

async function begin(assistantId: string, title: string): Promise<string> {
  const { data } = await http.POST("/threads", { body: { metadata: { playground: assistantId, title } } });
  void refresh("/threads/search");
  return data?.thread_id ?? "";
}

/** Cancel what is running, and reject what waits. */
export async function stop(threadId: string): Promise<void> {
  await http.POST("/threads/{thread_id}/stop", { params: pathOf(threadId) });
  await ended(threadId);
}

export async function erase(assistantId: string, threadId: string): Promise<void> {
  await http.DELETE("/threads/{thread_id}", { params: pathOf(threadId) });
  if (usePlace.getState().threads[assistantId] === threadId) switchTo(assistantId);
  await refresh("/threads/search", "/approvals");
}
