/** What the server says of components. */

import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { api, http } from "../api/client";
import type { Component, FlowNode } from "./flow";

export const useComponents = () => api.useQuery("get", "/components", {}, { staleTime: Number.POSITIVE_INFINITY });

/** Each component as a new node of it would be, by type. Empty until it has loaded. */
export function useCatalog(): Map<string, Component> {
  const { data } = useComponents();
  return useMemo(() => new Map(data?.map((component) => [component.type, component])), [data]);
}

// The server takes one such request of a user's at a time, and refuses a long line of them.
let line: Promise<unknown> = Promise.resolve();

/** A node's component, with the ports that its settings give it. It has none if its type is unknown. */
export function useComponent(node: FlowNode): Component | undefined {
  const blank = useCatalog().get(node.type);
  const values = Object.fromEntries(
    Object.entries(node.values ?? {}).filter(([name]) => blank?.settings.some((setting) => setting.name === name)),
  );
  const { data } = useQuery({
    queryKey: ["component", node.type, values],
    queryFn: async ({ signal }) => {
      const asked = line.then(() => http.POST("/components/describe", { body: { type: node.type, values }, signal }));
      line = asked.catch(() => {});
      return (await asked).data;
    },
    enabled: !!blank?.ports_vary,
    staleTime: Number.POSITIVE_INFINITY,
    placeholderData: (earlier) => (earlier?.type === node.type ? earlier : undefined),
  });
  return data ?? blank;
}
