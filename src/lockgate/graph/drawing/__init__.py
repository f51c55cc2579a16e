"""Pictures of a graph, made without running it and without the network."""

from lockgate.graph.drawing.picture import Drawing
from lockgate.graph.drawing.shapes import DrawnEdge, DrawnNode
from lockgate.graph.drawing.tracing import draw

__all__ = ["Drawing", "DrawnEdge", "DrawnNode", "draw"]
