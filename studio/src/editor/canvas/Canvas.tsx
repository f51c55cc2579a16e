import { Background, ReactFlow } from "@xyflow/react";
import { edgeId, endOf } from "../flow";
import { inspect, useEditor } from "../store";
import "@xyflow/react/dist/base.css";

export function Canvas() {
  const flow = useEditor((editor) => editor.preview?.flow ?? editor.flow);
  const nodes = flow.nodes.map(({ id, at }, index) => ({
    id,
    position: { x: at?.[0] ?? index * 200, y: at?.[1] ?? 0 },
    data: { label: id },
    width: 160,
    height: 60,
  }));
  const edges = flow.edges.map((edge) => ({
    id: edgeId(edge),
    source: endOf(edge.from)[0],
    target: endOf(edge.to)[0],
  }));
  return (
    <ReactFlow
      nodes={nodes}
      edges={edges}
      fitView
      onNodeClick={(_, { id }) => inspect(id)}
      proOptions={{ hideAttribution: true }}
    >
      <Background />
    </ReactFlow>
  );
}
