"""Nodes that are only on the canvas, and never run."""

from typing import Annotated, Any

from lockgate.flows.component import Code, Component
from lockgate.flows.ports import Form, Port, Ports
from lockgate.flows.values import Kind


class Note(Component):
    """Markdown on the canvas, for people."""

    type, category = "note", "canvas"

    text: Annotated[str, Form(widget="markdown")] = ""
    color: str = ""


class Placeholder(Component):
    """Stands for an imported node that has no counterpart here. It keeps the node's edges, and its source as text."""

    type, category = "placeholder", "canvas"

    original: Annotated[str, Form("What the node was called.")] = ""
    reason: Annotated[str, Form("Why it was not converted.")] = ""
    source: Code = ""
    settings: Annotated[dict[str, Any], Form(widget="json")] = {}
    inputs: dict[str, Kind] = {}
    outputs: dict[str, Kind] = {}

    def more_ports(self) -> Ports:
        return Ports(*({name: Port(name, kind) for name, kind in side.items()} for side in (self.inputs, self.outputs)))

    def fault(self) -> str:
        said = f"It is a placeholder for {self.original or 'an imported node'}. {self.reason}".strip()
        return f"{said} Replace it with a component, such as a custom one, or delete it."
