"""Random graphs and random things to do with them, as plain data that any library with LangGraph's names can play.

Where the two libraries differ on purpose, a comment says so, and the move is not made or that detail not compared.
"""

import operator
import random
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

START, END = "__start__", "__end__"
MODES = ["values", "updates", "custom", "tasks", "checkpoints"]
BUSY = 9
"""Once the trail is this long, every choice leads to the end."""


def last_ones(left, right):
    # A subgraph hands back the whole trail, which would double at each call.
    return (left + right)[-2 * BUSY :]


class State(TypedDict, total=False):
    trail: Annotated[list, last_ones]
    count: Annotated[int, operator.add]
    note: str


@dataclass
class NodeSpec:
    name: str
    questions: int = 0
    notes: bool = False
    silent: bool = False
    defer: bool = False
    inner: "GraphSpec | None" = None
    called: bool = False
    goto: list = field(default_factory=list)
    routes: list = field(default_factory=list)


@dataclass
class GraphSpec:
    nodes: list
    edges: list
    before: list
    after: list
    checkpointer: bool | None = None


def random_graph(rng, prefix="", depth=0):
    """Fixed edges only lead forwards, so every loop has a choice in it, and ends."""
    names = [prefix + letter for letter in rng.sample("abcdef", rng.randint(1, 3 if depth else 5))]
    nodes, edges = [], [(START, names[0])]
    for index, name in enumerate(names):
        node = NodeSpec(name, notes=rng.random() < 0.2, silent=rng.random() < 0.1, defer=rng.random() < 0.1)
        if depth < 2 and rng.random() < 0.2:
            node.inner, node.called = random_graph(rng, name, depth + 1), rng.random() < 0.4
        else:
            node.questions = rng.choice([0, 0, 0, 0, 0, 1, 1, 2])
            if not node.silent and rng.random() < 0.2:
                node.goto = _choices(rng, names)
        if not node.silent and rng.random() < 0.3:
            node.routes = _choices(rng, names)
        nodes.append(node)
        if index > 1 and rng.random() < 0.3:
            edges.append((rng.sample(names[:index], 2), name))
        elif index:
            edges += [(source, name) for source in rng.sample([START, *names[:index]], rng.choice([1, 1, 2]))]
    stops = [[name for name in names if rng.random() < 0.06] for _ in range(2)]
    return GraphSpec(nodes, edges, *stops)


def random_thread(rng):
    """A graph and a durability. Its subgraphs may keep their state from call to call, or have no checkpoints."""
    spec, durability = random_graph(rng), rng.choice(["sync"] * 5 + ["exit"])  # With "async", LangGraph has races.
    sent_to = {t[1] for node in spec.nodes for choice in node.goto + node.routes for t in choice if type(t) is tuple}
    for node in spec.nodes:
        if not (inner := node.inner) or node.name in sent_to or rng.random() < 0.6:
            continue
        if durability == "sync":
            # After a breakpoint LangGraph skips such a subgraph, and reuses its last result.
            inner.checkpointer, spec.before, spec.after = True, [], []
        elif not (inner.before or inner.after or any(n.questions or n.inner for n in inner.nodes)):
            # LangGraph cannot resume such a subgraph, or run it with "sync".
            inner.checkpointer = False
    return spec, durability


def _choices(rng, names):
    def target():
        return rng.choice([END, rng.choice(names), rng.choice(names), ("send", rng.choice(names))])

    return [[target() for _ in range(rng.choice([1, 1, 2]))] for _ in range(2)]


def build(lib, spec, checkpointer):
    graph = lib.StateGraph(State)
    for node in spec.nodes:
        graph.add_node(node.name, _body(lib, node), defer=node.defer)
        if node.routes:
            graph.add_conditional_edges(node.name, lambda state, node=node: _choose(lib, node.routes, state))
    for source, target in spec.edges:
        graph.add_edge(source, target)
    return graph.compile(checkpointer, interrupt_before=spec.before, interrupt_after=spec.after)


def _choose(lib, choices, state):
    if state["count"] >= BUSY:
        return [END]
    arg = {"trail": [f"sent{state['count']}"], "count": state["count"] + 3}
    return [t if isinstance(t, str) else lib.Send(t[1], arg) for t in choices[state["count"] % 2]]


def _body(lib, node):
    inner = node.inner and build(lib, node.inner, node.inner.checkpointer)
    if inner and not node.called:
        return inner

    def run(state, writer):
        heard = [lib.interrupt(f"{node.name}?{n}:{state['count']}") for n in range(node.questions)]
        if inner:
            heard.append(inner.invoke({"trail": [], "count": state["count"]})["trail"][-1:])
        writer(node.name)
        if node.silent:
            return None
        update = {"trail": [f"{node.name}{heard or ''}"], "count": 1} | ({"note": node.name} if node.notes else {})
        return lib.Command(update=update, goto=_choose(lib, node.goto, state)) if node.goto else update

    return run


def play(lib, graph, spec, durability, seed):
    """Yields each move made on one thread, with all that could be seen of it."""
    rng, config = random.Random(seed), {"configurable": {"thread_id": "t"}, "recursion_limit": 40}
    answered, is_lazy = [], durability == "exit"
    keeps_state = any(node.inner and node.inner.checkpointer for node in spec.nodes)
    for turn in range(7):
        try:
            state = _without(answered, graph.get_state(config, subgraphs=True))
            move, input, at = _next_move(lib, rng, graph, spec, state, config, turn)
            if move.startswith("answer"):
                answered += [i for i in state.interrupts if move == "answer" or i.id in input.resume]
            if move.startswith("update"):
                # An edit as a node that has finished garbles that node's result in LangGraph's history.
                done = {task.name for task in state.tasks if task.result is not None}
                names = [node.name for node in spec.nodes if node.name not in done and move == "update"]
                node = rng.choice([None, *names] if not done or not names else names)
                at = config | graph.update_state(at, {"trail": ["edit"]}, as_node=node)
                yield "edited", describe(graph.get_state(at))
            if rng.random() < 0.25:
                yield f"invoke {move}", plain(graph.invoke(input, at, durability=durability))
            else:
                chunks = graph.stream(input, at, stream_mode=MODES, subgraphs=True, durability=durability)
                # Lockgate does not enter a subgraph again while all that it asked is still open.
                is_partial = move == "answers" and len(input.resume) < len(state.interrupts)
                yield f"stream {move}", describe_stream(c for c in chunks if not (is_partial and c[0]))
            yield "state", describe(_without(answered, graph.get_state(config, subgraphs=not is_lazy)))
        except (lib.InvalidUpdateError, lib.GraphRecursionError) as error:
            yield "error", type(error).__name__
            return
        yield "history", describe_history(list(graph.get_state_history(config)), with_results=not is_lazy)
        if keeps_state and move.startswith(("update", "fork")):
            return  # From here on, LangGraph can give such a subgraph what it held on the other branch.


def _next_move(lib, rng, graph, spec, state, config, turn):
    roll, history = rng.random(), list(graph.get_state_history(config))
    if turn and roll < 0.3:
        # Named again, the latest edit or fork starts over in LangGraph, and goes on where it stands in Lockgate.
        is_branch = history[0].metadata["source"] in ("update", "fork")
        earlier = [snapshot for snapshot in history[is_branch:] if snapshot.next and snapshot.next != (START,)]
        if earlier:
            return "update" if roll < 0.15 else "fork", None, config | rng.choice(earlier).config
    # Only in a subgraph that keeps its state does LangGraph go back to the checkpoint that is named.
    paused = [t.state for t in state.tasks if t.state and t.state.next and _latest(t.state)["checkpoint_ns"] == t.name]
    if paused and roll < 0.45:
        inside = graph.get_state_history({"configurable": _latest(paused[0])})
        inside = [s for s in inside if s.next and s.next != (START,) and s.metadata["source"] == "loop"]
        if inside:
            return "update inside" if roll < 0.38 else "fork inside", None, config | rng.choice(inside).config
    if state.interrupts and roll < 0.9:
        asked = sorted(state.interrupts, key=lambda interrupt: interrupt.value)
        # LangGraph gives a bare answer again to later questions in a subgraph. Lockgate uses an answer once.
        if len(asked) == 1 and roll < 0.6 and not any(task.state for task in state.tasks):
            return "answer", lib.Command(resume=f"yes{turn}"), config
        # LangGraph takes any answer as leave to pass the breakpoints in subgraphs that got none.
        to_all = roll > 0.5 or any(node.inner and _has_breakpoints(node.inner) for node in spec.nodes)
        chosen = [interrupt for interrupt in asked if to_all or interrupt.value == asked[0].value]
        return "answers", lib.Command(resume={i.id: f"yes{turn}" for i in chosen}), config
    if state.tasks and roll < 0.9:
        return "continue", None, config
    return "input", {"trail": [f"in{turn}"], "count": -state.values.get("count", 0)}, config


def _has_breakpoints(spec):
    return spec.before or spec.after or any(node.inner and _has_breakpoints(node.inner) for node in spec.nodes)


def _latest(snapshot):
    return {key: snapshot.config["configurable"][key] for key in ("thread_id", "checkpoint_ns")}


def _without(answered, snapshot):
    """LangGraph goes on listing what was answered, if the subgraph that asked then stops at a breakpoint."""
    if not hasattr(snapshot, "tasks"):
        return snapshot
    tasks = [
        task._replace(
            interrupts=[i for i in task.interrupts if i not in answered], state=_without(answered, task.state)
        )
        for task in snapshot.tasks
    ]
    return snapshot._replace(tasks=tasks, interrupts=[i for task in tasks for i in task.interrupts])


def plain(value):
    """A value without the ids, which the two libraries make differently."""
    if type(value).__name__ == "Interrupt":
        return value.value
    if isinstance(value, dict):
        return {key: sorted(map(plain, v)) if key == "__interrupt__" else plain(v) for key, v in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def without_ids(ns):
    return re.sub(r":[0-9a-f-]{36}", ":id", ns)


def describe(snapshot):
    metadata, ns = snapshot.metadata or {}, without_ids(snapshot.config["configurable"].get("checkpoint_ns", ""))
    parents = [
        parent
        for parent in map(without_ids, metadata.get("parents", ()))
        if ns and (not parent or ns.startswith(f"{parent}|"))
    ]
    is_kept = bool(ns) and ":" not in ns.split("|")[0]  # In Lockgate it gets a fork of its own when its parent does.
    return {
        "values": snapshot.values,
        "next": snapshot.next,
        "ns": ns,
        "metadata": None if is_kept else (metadata.get("source"), metadata.get("step"), sorted(parents)),
        "tasks": [_describe_task(task) for task in snapshot.tasks],
        "interrupts": sorted(plain(snapshot.interrupts)),
    }


def _describe_task(task):
    state = task.state
    if state is not None:
        state = without_ids(state["configurable"]["checkpoint_ns"]) if isinstance(state, dict) else describe(state)
    return task.name, task.path, task.error, sorted(plain(task.interrupts)), state, task.result


def describe_history(history, with_results):
    if not with_results:  # With durability "exit", LangGraph drops the result of a task that was answered.
        history = [s._replace(tasks=[task._replace(result=None) for task in s.tasks]) for s in history]
    places = {snapshot.config["configurable"]["checkpoint_id"]: place for place, snapshot in enumerate(history)}
    parents = [s.parent_config and places[s.parent_config["configurable"]["checkpoint_id"]] for s in history]
    return [describe(snapshot) | {"parent": parent} for snapshot, parent in zip(history, parents, strict=True)]


def describe_stream(chunks):
    """The outermost graph's chunks step by step, and the rest counted. Within a step, threads decide the order."""
    steps, inner = [Counter()], Counter()
    for ns, mode, data in chunks:
        if mode == "checkpoints":
            data = data["values"], sorted(data["next"]), data["metadata"]["source"], data["metadata"]["step"]
            data = data[:2] if ns and ":" not in ns[0] else data
        elif mode == "tasks":
            asked = sorted(interrupt["value"] for interrupt in data.get("interrupts", ()))
            data = data["name"], data.get("input"), data.get("result"), asked
        line = f"{without_ids('|'.join(ns))} {mode} {plain(data)}"
        (inner if ns else steps[-1])[line] += 1
        if mode == "checkpoints" and not ns:
            steps.append(Counter())
    return {"steps": [sorted(step.elements()) for step in steps], "inner": sorted(inner.elements())}
