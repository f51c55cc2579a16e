import { useCatalog } from "../editor/catalog";
import { endOf, type Flow } from "../editor/flow";

const [WIDTH, HEIGHT, MARGIN] = [250, 140, 40];

/** A flow's nodes and edges in small, where its file puts them. */
export function Thumbnail({ flow }: { flow: Flow }) {
  const catalog = useCatalog();
  const nodes = flow.nodes
    .filter(({ type }) => type !== "note")
    .map(({ id, type, at }) => ({ id, type, x: at?.[0] ?? 0, y: at?.[1] ?? 0 }));
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const [xs, ys] = [nodes.map(({ x }) => x), nodes.map(({ y }) => y)];
  const [left, top] = [Math.min(...xs) - MARGIN, Math.min(...ys) - MARGIN];
  const box = [left, top, Math.max(...xs) + WIDTH + MARGIN - left, Math.max(...ys) + HEIGHT + MARGIN - top];
  const curves = flow.edges.map((edge) => {
    const [from, to] = [edge.from, edge.to].map((end) => byId.get(endOf(end)[0]));
    if (!from || !to) return "";
    const [x, y, endY] = [from.x + WIDTH, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
    return `M${x} ${y}C${x + 90} ${y} ${to.x - 90} ${endY} ${to.x} ${endY}`;
  });
  return (
    <svg className="home-thumbnail" viewBox={box.join(" ")} aria-hidden="true">
      <path d={curves.join("")} />
      {nodes.map(({ id, type, x, y }) => (
        <rect key={id} x={x} y={y} width={WIDTH} height={HEIGHT} rx={32} data-category={catalog.get(type)?.category} />
      ))}
    </svg>
  );
}
