/** What runs wait for, and how each request stands. */

import { useMutation, useQuery } from "@tanstack/react-query";
import { create } from "zustand";
import { hasStatus, http, refresh, type Schemas } from "../api/client";
import { parseExactly } from "../api/json";

export type Request = Schemas["WaitingRequest"];
export type Reply = Schemas["Reply"];
export type Answering = { send: (reply: Reply) => void; isPending: boolean };

export const POLL_MS = 3000;

/** The answers that were given in this page, by request. The server forgets a request once it has one. */
export const useReplies = create<ReadonlyMap<string, Reply>>(() => new Map());

export const isGone = (error: unknown) => hasStatus(error, 404);

/** A request, which is watched for as long as it is open. Once it is gone, `data` is how it last was. */
export function useRequest(id: string) {
  const isAnswered = useReplies((replies) => replies.has(id));
  return useQuery({
    queryKey: ["get", "/approvals/{request_id}", id, "exact"],
    queryFn: async ({ signal }) => {
      const params = { path: { request_id: id } };
      const { data = "" } = await http.GET("/approvals/{request_id}", { params, parseAs: "text", signal });
      return parseExactly(data) as Request;
    },
    enabled: (query) => !isAnswered && !isGone(query.state.error),
    refetchInterval: POLL_MS,
  });
}

export function useAnswer(id: string, onAnswered?: (runId: string | null) => void) {
  return useMutation({
    mutationFn: (reply: Reply) =>
      http.POST("/approvals/{request_id}", { params: { path: { request_id: id } }, body: reply }),
    onSuccess: ({ data }, reply) => {
      useReplies.setState((replies) => new Map(replies).set(id, reply), true);
      onAnswered?.(data?.can_follow ? data.run_id : null);
    },
    onSettled: () => void refresh("/approvals", "/approvals/{request_id}"),
  });
}

type Outcome = { label: string; tone?: "good" | "danger"; detail: string };

/** How a request that no longer waits was settled. With no `reply`, it was not by an answer given here. */
export function outcomeOf(request: Request, reply: Reply | undefined): Outcome {
  switch (reply?.type) {
    case "approve":
      return {
        label: "Approved",
        tone: "good",
        detail: reply.for_run ? "Calls like it are allowed for the rest of the run." : "",
      };
    case "edit":
      return { label: "Edited", tone: "good", detail: "Approved with your arguments." };
    case "reject":
      return { label: "Rejected", tone: "danger", detail: reply.end ? "The run ends here." : "" };
    case "happened":
      return { label: "Resolved", tone: "good", detail: "It happened, and is not run again." };
    case "retry":
      return { label: "Retried", tone: "good", detail: "The call runs again." };
    case "answer":
      return { label: "Answered", tone: "good", detail: typeof reply.value === "string" ? reply.value : "" };
    default:
      return request.expires && Date.parse(request.expires) <= Date.now()
        ? { label: "Expired", detail: "Nobody answered in time, so it did not run." }
        : { label: "Closed", detail: "It was answered elsewhere, or its run no longer waits for it." };
  }
}
