"""`Drawing`: a graph's boxes and arrows, in the forms that people and notebooks read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

from lockgate.core.errors import UsageError
from lockgate.graph.drawing.mermaid import flowchart
from lockgate.graph.drawing.shapes import DrawnEdge, DrawnNode
from lockgate.graph.types import END


@dataclass(frozen=True)
class Drawing:
    """A graph's nodes, by id, and its edges. A notebook shows it as a diagram."""

    nodes: dict[str, DrawnNode]
    edges: list[DrawnEdge]

    def draw_mermaid(self, *, with_styles: bool = True, wrap_label_n_words: int = 9) -> str:
        """The source of a Mermaid flowchart. Without styles, it lists only the edges."""
        if wrap_label_n_words < 1:
            raise UsageError(f"`wrap_label_n_words` cannot be {wrap_label_n_words}. Give 1 or more.")
        return flowchart(self.nodes.values(), self.edges, with_styles, wrap_label_n_words)

    def to_json(self) -> dict[str, list[dict[str, Any]]]:
        """The nodes and edges as dicts, without the fields that are unset."""
        return {"nodes": list(map(_node_json, self.nodes.values())), "edges": list(map(_edge_json, self.edges))}

    def draw_mermaid_png(self, *args: object, **kwargs: object) -> NoReturn:
        """Refuse, since it would take a web service or a browser."""
        raise UsageError(
            "Lockgate does not send your graph to a web service to make a PNG. In a notebook, use "
            "display(graph.get_graph()). For a file, save draw_mermaid() as graph.mmd and run Mermaid's "
            "command line tool: mmdc -i graph.mmd -o graph.png"
        )

    def draw_ascii(self) -> NoReturn:
        """Refuse, and name the text form that there is."""
        raise UsageError("Lockgate draws no ASCII art. For the edges as text, use draw_mermaid(with_styles=False).")

    draw_png = draw_mermaid_png
    print_ascii = draw_ascii

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        source = self.draw_mermaid()
        return {"text/vnd.mermaid": source, "text/markdown": f"```mermaid\n{source}```\n", "text/plain": source}


def _node_json(node: DrawnNode) -> dict[str, Any]:
    runs = {} if node.name == END else {"type": "runnable", "data": {"name": node.id}}
    return {"id": node.id, **runs, **({"metadata": dict(node.metadata)} if node.metadata else {})}


def _edge_json(edge: DrawnEdge) -> dict[str, Any]:
    return {name: value for name, value in edge._asdict().items() if value is not None and value is not False}
