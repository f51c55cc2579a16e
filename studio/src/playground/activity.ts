/** How each node stands in a turn. Its events say so at once, and its steps add the figures. */

import { skipToken, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { http, type Schemas } from "../api/client";
import { type Activity, useEditor } from "../editor/store";
import { type Phase, phaseOf, type Turn, useConversation, useStory } from "./conversation";
import { trialOf } from "./place";
import { isOpen } from "./protocol";
import type { Story } from "./story";

const RUNNING_MS = 1500;

export function useSteps(turn?: Turn): Schemas["RunSteps"] | undefined {
  const params = turn && { path: { thread_id: turn.threadId }, query: { run_id: turn.run.run_id } };
  const { data } = useQuery({
    queryKey: ["turn-steps", turn?.turn, turn?.run.run_id, turn && phaseOf(turn)],
    queryFn: params ? async () => (await http.GET("/threads/{thread_id}/steps", { params })).data : skipToken,
    staleTime: Number.POSITIVE_INFINITY,
    refetchInterval: !!turn && isOpen(turn.run) && RUNNING_MS,
    placeholderData: (earlier, query) => (query?.queryKey[1] === turn?.turn ? earlier : undefined),
  });
  return data?.runs[0];
}

/** The thread of the open flow's latest run: that of a node which was run alone, or else the playground's. */
export function useLatestThread() {
  const assistantId = useEditor(({ stored }) => stored.assistant_id);
  const [trial, conversation] = [useConversation(trialOf(assistantId)), useConversation(assistantId)];
  return trial.threadId ? trial : conversation;
}

export function useActivity(turn?: Turn): Map<string, Activity> {
  const story = useStory(turn);
  const steps = useSteps(turn)?.steps;
  const phase = turn ? phaseOf(turn) : "over";
  return useMemo(() => activityOf(story, steps ?? [], phase), [story, steps, phase]);
}

function activityOf({ nodes, parts }: Story, steps: Schemas["Step"][], phase: Phase): Map<string, Activity> {
  const statuses = new Map<string, Activity["status"] | "stopped">(steps.map(({ node, status }) => [node, status]));
  // A node that is a tool has no step of its own. Its calls have its name.
  for (const part of parts) {
    if (part.kind !== "call") continue;
    const pending = phase === "waiting" ? "waiting" : "running";
    statuses.set(part.call.name, part.result ? (part.result.status === "error" ? "failed" : "done") : pending);
  }
  for (const [node, status] of nodes) statuses.set(node, status);

  const calls = steps.flatMap((step) => step.calls);
  const activity = new Map<string, Activity>();
  for (const [node, status] of statuses) {
    const isUnderWay = status === "running" || status === "waiting";
    if (status === "stopped" || (isUnderWay && phase === "over")) continue;
    const own = steps.filter((step) => step.node === node);
    const spent = own.length ? own : calls.filter(({ name }) => name === node);
    const hasFigures = !isUnderWay && status !== "skipped" && spent.length > 0;
    activity.set(node, { status, ...(hasFigures && totalOf(spent)) });
  }
  return activity;
}

function totalOf(all: Pick<Schemas["Step"], "seconds" | "input_tokens" | "output_tokens" | "cost">[]) {
  const total = { seconds: 0, tokens: 0, cost: 0 };
  for (const { seconds, input_tokens, output_tokens, cost } of all) {
    total.seconds += seconds;
    total.tokens += input_tokens + output_tokens;
    total.cost += cost;
  }
  return total;
}
