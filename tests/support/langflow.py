"""Exports in Langflow's format, written in a few lines."""

from lockgate.compat.langflow import import_flow

OUTPUTS = {
    "component_as_tool": "Tool",
    "api_build_tool": "Tool",
    "model_output": "LanguageModel",
    "embeddings": "Embeddings",
    **dict.fromkeys(("data", "item", "search_results", "structured_output", "structured_response"), "Data"),
    **dict.fromkeys(("dataframe", "done", "results", "batch_results", "dataframe_output"), "DataFrame"),
}


class Field(dict):
    """A field with more than a value, as in `Field("KEY", load_from_db=True)`."""

    def __init__(self, value="", **more):
        super().__init__({"type": "str", "value": value} | more)


def node(id, /, *, at=(0, 0), title=None, edited=False, source="class Mine: ...", **fields):
    """Its type is what comes before the last '-' of its id."""
    type = id.rpartition("-")[0]
    template = {name: value if isinstance(value, Field) else Field(value) for name, value in fields.items()}
    template |= {"_type": "Component", "code": {"type": "code", "value": source}}
    body = {"display_name": title or type, "template": template, "outputs": [], "edited": edited}
    position = dict(zip("xy", at, strict=True))
    return {"id": id, "type": "genericNode", "position": position, "data": {"id": id, "type": type, "node": body}}


def edge(text):
    """`"A-1.output > B-1.field"`. A field `@item` is a loop's way back."""
    (source, output), (target, field) = (end.strip().split(".", 1) for end in text.split(">"))
    start = {"id": source, "name": output, "output_types": [OUTPUTS.get(output, "Message")]}
    end = {"id": target, "name": field[1:]} if field.startswith("@") else {"id": target, "fieldName": field}
    return {"source": source, "target": target, "data": {"sourceHandle": start, "targetHandle": end}}


def export(edges="", *nodes, **more):
    """Edges are split at ';'. A node that only an edge names is made with no fields."""
    links = [edge(text) for text in edges.replace("\n", ";").split(";") if text.strip()]
    named = dict.fromkeys(link[end] for link in links for end in ("source", "target"))
    nodes = [*nodes, *(node(id) for id in named if id not in [each["id"] for each in nodes])]
    return {"name": "Test", "data": {"nodes": nodes, "edges": links}, **more}


def group(id, inner, *, at=(0, 0), outputs=(), **fields):
    """`inner` is an export. Each field is `("Node-1.field", value)`, and each output `name: "Node-1.output"`."""
    proxied = {}
    for name, (place, value) in fields.items():
        proxied[name] = Field(value, proxy=dict(zip(("id", "field"), place.split("."), strict=True)))
    made = node(id, at=at, **proxied)
    proxies = {name: dict(zip(("id", "name"), place.split("."), strict=True)) for name, place in dict(outputs).items()}
    made["data"]["node"] |= {"flow": inner, "outputs": [{"name": n, "proxy": proxy} for n, proxy in proxies.items()]}
    return made


def imported(edges="", *nodes, **more):
    return import_flow(export(edges, *nodes, **more))


def wires(flow):
    return {f"{edge.start} > {edge.end}" for edge in flow.edges}


def said(report, id):
    """All that a report says of the changes to one node."""
    return " ".join(change for entry in report.nodes if entry.id == id for change in entry.changes)
