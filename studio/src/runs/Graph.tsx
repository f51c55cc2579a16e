import { useEffect, useId, useRef } from "react";
import { Button } from "react-aria-components";
import type { Schemas } from "../api/client";
import { LOOKS, visible } from "../ui";
import { across, BOX, down, placesOf } from "./drawing";
import { type Step, titleOf } from "./steps";

type Props = {
  graph: Pick<Schemas["ThreadGraph"], "kind" | "edges"> & {
    nodes: { id: string; title: string; type: string; at: readonly number[] }[];
  };
  steps: Step[];
  lit?: string;
  onSelect: (step: Step) => void;
};

/** A run on its graph. Pressing a node that ran selects its last step. */
export function Graph({ graph, steps, lit, onSelect }: Props) {
  const [arrow, frame] = [useId(), useRef<HTMLElement>(null)];
  const nodes = graph.nodes.filter(({ type }) => type !== "note");
  const { places, width, height } = placesOf(nodes, graph.kind);
  const { x, y } = places.get(lit ?? "") ?? {};
  useEffect(() => {
    if (!frame.current || x === undefined || y === undefined) return;
    const { clientWidth, clientHeight } = frame.current;
    frame.current.scrollTo(x - (clientWidth - BOX.width) / 2, y - (clientHeight - BOX.height) / 2);
  }, [x, y]);
  if (nodes.length === 0) return null;
  const edges = new Map(
    graph.edges.flatMap(({ source, target, is_conditional }) => {
      const [from, to] = [places.get(source), places.get(target)];
      return from && to ? [[(graph.kind === "flow" ? across : down)(from, to), is_conditional] as const] : [];
    }),
  );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <section ref={frame} className="run-graph card" aria-label="Graph" tabIndex={0}>
      <div style={{ width, height }}>
        <svg width={width} height={height} aria-hidden="true">
          <marker id={arrow} viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="auto">
            <polygon points="0,0 8,4 0,8" />
          </marker>
          {[...edges].map(([path, isConditional]) => (
            <path
              key={path}
              d={path}
              markerEnd={`url(#${arrow})`}
              strokeDasharray={isConditional ? "4 4" : undefined}
            />
          ))}
        </svg>
        {nodes.map(({ id, type }) => {
          const own = steps.filter((step) => step.node === id);
          const [last, place] = [own.at(-1), places.get(id)];
          const look = last && LOOKS[last.status];
          return (
            <Button
              key={id}
              className={`run-node ${look?.tone ?? ""}`}
              style={{ ...BOX, left: place?.x, top: place?.y }}
              aria-current={id === lit ? "step" : undefined}
              isDisabled={!last}
              onPress={() => last && onSelect(last)}
            >
              <strong className="clip">{visible(titleOf(id, nodes))}</strong>
              {(look || graph.kind === "flow") && (
                <span className="clip">
                  {look ? look.label : type.replaceAll("_", " ")}
                  {own.length > 1 && ` × ${own.length}`}
                </span>
              )}
            </Button>
          );
        })}
      </div>
    </section>
  );
}
