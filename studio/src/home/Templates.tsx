import { useMutation } from "@tanstack/react-query";
import { useId } from "react";
import { Button } from "react-aria-components";
import { api, messageOf } from "../api/client";
import { useCatalog, useComponents } from "../editor/catalog";
import { asFlow, type Component, type Flow } from "../editor/flow";
import { Badge, Failure, Loaded, Loading, toast } from "../ui";
import { createFlow } from "./library";
import { Thumbnail } from "./Thumbnail";

const NEEDS = new Map([
  ["file", "A file"],
  ["web_search", "Web search"],
  ["webhook", "A webhook call"],
  ["python", "The sandbox"],
  ["custom", "The sandbox"],
]);

/** What a flow needs beside a model: the secrets that it names, and what some components do. */
function needsOf(flow: Flow, catalog: Map<string, Component>): string[] {
  const needs = flow.nodes.flatMap(({ type, values }) => {
    const secrets = catalog.get(type)?.settings.filter(({ widget }) => widget === "secret") ?? [];
    return [NEEDS.get(type), ...secrets.map(({ name }) => values?.[name])];
  });
  return [...new Set(needs.filter((need): need is string => typeof need === "string" && need !== ""))];
}

/** The templates, those that need least first. Choosing one makes a flow of it, and opens its playground. */
export function Templates({ project }: { project?: string }) {
  const catalog = useCatalog();
  const query = api.useQuery("get", "/templates", {}, { staleTime: Number.POSITIVE_INFINITY });
  const components = useComponents();
  const start = useMutation({
    mutationFn: (flow: Flow) => createFlow(flow, { project, isToTry: true }),
    onError: (error) => toast(messageOf(error), true),
  });
  if (components.error) return <Failure error={components.error} onRetry={components.refetch} />;
  if (components.isPending) return <Loading what="the templates" />;
  return (
    <Loaded query={query} what="the templates">
      {(templates) => (
        <ul className="bare home-templates" aria-label="Templates">
          {templates
            .map(({ flow }) => ({ flow: asFlow(flow), needs: needsOf(asFlow(flow), catalog) }))
            .sort((a, b) => a.needs.length - b.needs.length || a.flow.nodes.length - b.flow.nodes.length)
            .map((card) => (
              <Card
                key={card.flow.name}
                {...card}
                isPending={start.isPending}
                onPress={() => start.mutate(card.flow)}
              />
            ))}
        </ul>
      )}
    </Loaded>
  );
}

type CardProps = { flow: Flow; needs: string[]; isPending: boolean; onPress: () => void };

function Card({ flow, needs, ...button }: CardProps) {
  const id = useId();
  return (
    <li className="home-template">
      <Thumbnail flow={flow} />
      <Button className="home-cover" aria-describedby={id} {...button}>
        {flow.name}
      </Button>
      <p id={id} className="muted small">
        {flow.description}
      </p>
      <p className="home-needs small muted">
        Needs
        {needs.length ? needs.map((need) => <Badge key={need}>{need}</Badge>) : <Badge tone="good">Only a model</Badge>}
      </p>
    </li>
  );
}
