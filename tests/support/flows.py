"""Flows in a few lines, and components that keep a record of what they did."""

from lockgate import To
from lockgate.flows import Action, Edge, Flow, FlowHost, Node, compile_flow
from lockgate.flows.catalog import Catalog
from lockgate.testing import ScriptedModel


def flow_of(edges="", /, name="test", **nodes):
    """`flow_of("a.text > b.input", a="text_input", b=("prompt", {"template": "…"}))`. Edges are split at ';'."""
    typed = {id: (node, {}) if isinstance(node, str) else node for id, node in nodes.items()}
    ends = [edge.split(">") for edge in edges.replace("\n", ";").split(";") if edge.strip()]
    return Flow(
        name=name,
        nodes=[Node(id=id, type=type, values=values) for id, (type, values) in typed.items()],
        edges=[Edge(start.strip(), end.strip()) for start, end in ends],
    )


def echo(messages):
    return f"<{messages[-1].content}>"


def host_of(script=echo, *components, **more):
    return FlowHost(model=ScriptedModel(script), catalog=Catalog.installed().plus(*components), **more)


def compiled(flow, script=echo, *components, **options):
    return compile_flow(flow, host=host_of(script, *components), **options)


def mailer():
    """A component that sends, and the list of what it has sent."""
    sent = []

    class Mail(Action):
        """Sends a mail."""

        type, effect = "mail", "send"

        def run(self, to: To[str], body: str) -> str:
            sent.append((to, body))
            return "Sent."

    return Mail, sent
