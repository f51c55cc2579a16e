"""Large flows of three shapes, through all that is done with a flow."""

import ast
from itertools import pairwise

from lockgate import Journal, To
from lockgate.compat.langflow import import_flow
from lockgate.flows import Action, Catalog, Edge, Flow, FlowHost, Node, analyse, check, compile_flow, to_python
from lockgate.flows.layout import laid_out

WIDTH = 5
LANGFLOW = {
    "chat_input": ("ChatInput", {}),
    "text_output": ("TextOutput", {"input": "input_value"}),
    "prompt": ("Prompt", {"x": "x"}),
    "if_else": ("ConditionalRouter", {"input": "input_text", "if_true": "true_case_message"}),
    "inbox": ("Wikipedia", {"folder": "query"}),
    "post": ("SaveToFile", {"body": "input"}),
}


class Inbox(Action):
    """Reads what strangers wrote."""

    type, effect = "inbox", "read"

    def run(self, folder: str) -> str:
        return "mail"


class Post(Action):
    """Sends a text."""

    type, effect = "post", "send"

    def run(self, to: To[str], body: str) -> str:
        return "sent"


def prompt(id):
    return Node(id=id, type="prompt", values={"template": "{x}"})


def chain(size):
    ids = [f"n{number}" for number in range(size - 2)]
    edges = [Edge(f"{a}.text", f"{b}.x") for a, b in pairwise(ids)]
    return [*map(prompt, ids)], [Edge("q.message", "n0.x"), *edges, Edge(f"{ids[-1]}.text", "out.input")]


def fan(size):
    ids = [f"n{number}" for number in range(size - 2)]
    edges = [edge for id in ids for edge in (Edge("q.message", f"{id}.x"), Edge(f"{id}.text", "out.input"))]
    return [*map(prompt, ids)], edges


def diamonds(size):
    """Each layer has a source, an action and three prompts, and meets in a test that feeds the next."""
    nodes, edges, last = [], [], "q.message"
    for layer in range((size - 2) // (WIDTH + 1)):
        source, action, test = f"in{layer}", f"post{layer}", f"if{layer}"
        prompts = [prompt(f"n{layer}-{number}") for number in range(WIDTH - 2)]
        nodes += [Node(id=source, type="inbox"), Node(id=action, type="post", values={"to": "a@example.com"}), *prompts]
        nodes += [Node(id=test, type="if_else", values={"test": "contains"})]
        edges += [Edge(last, end) for end in (f"{source}.folder", f"{action}.body", *(f"{p.id}.x" for p in prompts))]
        edges += [Edge(f"{p.id}.text", f"{test}.input") for p in prompts]
        edges += [Edge(f"{source}.text", f"{test}.if_true")]
        last = f"{test}.true"
    return nodes, [*edges, Edge(last, "out.input")]


def in_langflows_format(flow):
    types = {node.id: LANGFLOW[node.type] for node in flow.nodes}

    def node(each):
        type, fields = types[each.id]
        values = dict.fromkeys(fields.values(), "") | ({"template": "{x}"} if type == "Prompt" else {})
        template = {name: {"type": "str", "value": value} for name, value in values.items()}
        return {"id": each.id, "data": {"type": type, "node": {"template": template}}}

    def edge(each):
        start = {"name": "true_result" if each.output == "true" else each.output, "output_types": ["Message"]}
        handles = {"sourceHandle": start, "targetHandle": {"fieldName": types[each.target][1][each.input]}}
        return {"source": each.source, "target": each.target, "data": handles}

    return {"nodes": [*map(node, flow.nodes)], "edges": [*map(edge, flow.edges)]}


def job(shape):
    def work(size, folder):
        host = FlowHost(catalog=Catalog.installed().plus(Inbox, Post))
        with Journal(f"sqlite:///{folder / 'journal.db'}") as journal:
            for _ in pieces(shape, 14, folder, host, journal):  # Whatever is done once in a process is not measured.
                pass
            yield from pieces(shape, size, folder, host, journal)

    return work


def pieces(shape, size, folder, host, journal):
    nodes, edges = shape(size)
    nodes = [Node(id="q", type="chat_input"), *nodes, Node(id="out", type="text_output")]
    Flow(name="large", limits={"tool_calls": 1_000}, nodes=nodes, edges=edges).save(folder / "flow.json")
    actions = sum(node.type == "post" for node in nodes)
    yield None
    flow = Flow.load(folder / "flow.json")
    assert len(flow.nodes) == len(nodes)
    yield "load"
    assert check(flow, host=host, journal=journal) == []
    yield "check"
    assert len(analyse(flow, host=host).actions) == actions
    yield "analyse"
    assert len({node.at for node in laid_out(flow).nodes}) == len(nodes)
    yield "lay out"
    compiled = compile_flow(flow, host=host, journal=journal)
    yield "compile"
    run = compiled.run("word", dry_run=True)
    assert (run.status, len(run.skipped)) == ("done", actions)
    assert run.output
    yield "run"
    source = to_python(flow, host=host)
    yield "export"
    ast.parse(source)
    export = in_langflows_format(flow)
    yield None
    report = import_flow(export).report
    assert (report.edges_kept, report.edges_to_fix, report.placeholders) == (len(edges), [], [])
    yield "import"


JOBS = {
    "nodes in a chain": (100, job(chain)),
    "nodes side by side": (100, job(fan)),
    "nodes in layered diamonds": (100, job(diamonds)),
}
