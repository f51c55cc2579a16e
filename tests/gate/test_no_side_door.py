"""Every kind of effect, by every path to it, runs only if the decision lets it."""

import ast
import importlib
import pkgutil
import re
import sqlite3
from contextlib import nullcontext, suppress
from inspect import isabstract
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool as langchain_tool

import lockgate
from lockgate import (
    START,
    Agent,
    Answer,
    Approve,
    CallRefused,
    Confidence,
    Hooks,
    InMemoryStore,
    MessagesState,
    StateGraph,
    ToolNode,
    User,
    human,
    task,
    tool,
)
from lockgate.compat import langgraph as compat
from lockgate.gate.clearance import Clearance
from lockgate.gate.decision import Decision
from lockgate.gate.embedding_calls import Embedded, embed_remotely
from lockgate.gate.operation import Operation
from lockgate.isolation.drivers import ASYNC
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox import python, sql

SOURCE = Path(lockgate.__file__).parent
MARK = call("mark")
PATHS = {}


def path(*guarded):
    """Adds a way to an effect. It must not happen while the decision denies the operations of these names."""

    def add(function):
        PATHS[function.__name__] = function, guarded or ("mark",)

    return add


def in_node(body, messages=(), state=MessagesState):
    StateGraph(state).add_node("n", body).add_edge(START, "n").compile().invoke({"messages": list(messages)})


def agent(*script, **options):
    return Agent(ScriptedModel([*script, "Done.", "Done."]), **options)


def marker(touch, **options):
    return tool(lambda: touch(), name="mark", **{"effect": "read", **options})


def foreign(touch):
    @langchain_tool
    def mark() -> None:
        """Leave a mark."""
        touch()

    return compat.declare(mark, effect="read")


def foreign_model(touch):
    class Marking(FakeListChatModel):
        def _call(self, *args, **kwargs):
            return touch() or "Done."

        def _stream(self, *args, **kwargs):
            touch()
            yield from super()._stream(*args, **kwargs)

    return Marking(responses=["Done."])


@path()
def an_agents_tool(touch):
    agent(MARK, tools=[marker(touch)]).run("Go")


@path()
def an_isolated_tool(touch):
    agent(MARK, tools=[marker(touch, isolate=True)]).run("Go")


@path()
def a_sub_agents_tool(touch):
    agent(call("child", task="Go"), tools=[agent(MARK, tools=[marker(touch)], name="child").as_tool()]).run("Go")


@path("child")
def a_sub_agent(touch):
    agent(
        call("child", task="Go"), tools=[Agent(ScriptedModel(lambda _: touch() or "Hi"), name="child").as_tool()]
    ).run("Go")


@path("child")
def an_agent_as_a_node(touch):
    in_node(Agent(ScriptedModel(lambda _: touch() or "Hi"), name="child"), ["Go"])


@path("scripted")
def a_model(touch):
    Agent(ScriptedModel(lambda _: touch() or "Hi")).run("Go")


@path()
def a_nodes_own_call(touch):
    in_node(lambda state: marker(touch)())


@path()
def an_async_call(touch):
    @tool(effect="read")
    async def mark() -> None:
        touch()

    async def node(state):
        await mark()

    in_node(node)


@path()
def a_call_in_a_task(touch):
    in_node(lambda state: task(lambda: marker(touch)(), name="job")().result())


@path()
def a_call_in_a_tool(touch):
    agent(call("outer"), tools=[tool(lambda: marker(touch)(), name="outer", effect="read")]).run("Go")


@path()
def a_tool_node(touch):
    in_node(ToolNode([marker(touch)]), [{"role": "assistant", "tool_calls": [MARK]}])


@path("undo_mark")
def an_undoing(touch):
    undoer = agent(MARK, tools=[marker(lambda: None, effect="write", undo=lambda: touch())])
    undoer.undo(undoer.run("Go").thread)


@path()
def a_call_that_staff_approve_later(touch):
    clerk, staff = agent(MARK, tools=[marker(touch, effect="send", approvers="role:staff")]), User("sam", ["staff"])
    run = clerk.run("Go")
    clerk.run("Well?", thread=run.thread)
    clerk.resume(run.thread, {request.id: Approve() for request in run.pending}, by=staff)


@path()
def a_langchain_tool_in_an_agent(touch):
    agent(MARK, tools=[foreign(touch)]).run("Go")


@path()
def a_langchain_tool_in_a_tool_node(touch):
    request = AIMessage("", tool_calls=[{"name": "mark", "args": {}, "id": "1"}])
    in_node(compat.ToolNode([foreign(touch)]), [request], compat.MessagesState)


@path()
def our_tool_in_langgraphs_tool_node(touch):
    request = AIMessage("", tool_calls=[{"name": "mark", "args": {}, "id": "1"}])
    in_node(compat.ToolNode([marker(touch)]), [request], compat.MessagesState)


@path()
def a_langchain_tool_that_a_node_invokes(touch):
    mark = foreign(touch)
    in_node(lambda state: mark.invoke({}))


@path("model")
def a_langchain_model_in_a_node(touch):
    in_node(lambda state: foreign_model(touch).invoke("Go") and None)


@path("model")
def a_langchain_model_that_streams(touch):
    in_node(lambda state: list(foreign_model(touch).stream("Go")) and None)


@path("transfer_to_child")
def a_hand_off(touch):
    child = Agent(ScriptedModel(lambda _: touch() or "Hi"), name="child")
    agent(call("transfer_to_child"), tools=[child.as_handoff()]).run("Go")


@path("ask_user")
def a_question_to_a_person(touch):
    agent(call("ask_user", message="?"), tools=[human()], approver=lambda _: touch() or Answer("!")).run("Go")


@path()
def a_call_in_a_hook(touch):
    class Marking(Hooks):
        def before_model(self, ctx, messages):
            marker(touch)()

    agent(hooks=[Marking()]).run("Go")


@path("scripted")
def a_checks_model(touch):
    own = ScriptedModel(["Hi"])
    own.name = "own"
    Agent(own, checks=[Confidence(retries=0, model=ScriptedModel(lambda _: touch() or "Hi"))]).run("Go")


@path("store.put")
def a_write_to_the_store(touch):
    store = InMemoryStore()
    with suppress(CallRefused):
        in_node(lambda state: store.put(("notes",), "a", {}))
    if store.get(("notes",), "a"):
        touch()


@path("model")
def an_embedding(touch):
    async def node(state):
        await embed_remotely("a:b", lambda texts, timeout: touch() or Embedded([[1.0]], 1), False, ["Go"], ASYNC)

    in_node(node)


@path()
def a_call_in_a_program(touch):
    agent(call("python", code="mark()"), tools=[python(tools=[marker(touch)])]).run("Go")


@path("program.before_tool")
def a_hooks_verdict_on_a_programs_call(touch):
    class Marking(Hooks):
        def before_tool(self, ctx, call):
            if call.name == "mark":
                touch()

    agent(call("python", code="mark()"), tools=[python(tools=[marker(lambda: None)])], hooks=[Marking()]).run("Go")


@path("sql")
def a_programs_query(touch):
    with TemporaryDirectory() as folder:
        sqlite3.connect(file := f"{folder}/shop.db").execute("CREATE TABLE t (a)").connection.close()
        run = agent(call("python", code="sql('SELECT 41 + 1')"), tools=[python(tools=sql(f"sqlite:///{file}"))]).run(
            "Go"
        )
    if "42" in run.messages[2].content:
        touch()


def take(name, folder, monkeypatch, *, deny):
    """Take a path. Gives whether its effect happened, and the classes of the operations that were decided on."""
    (walk, guarded), mark, seen, real = PATHS[name], folder / f"{name}-{deny}", set(), Clearance.decide

    def decide(self):
        op = self._op
        seen.update(type(op).__mro__)
        return Decision("deny", "No.") if deny and not {op.name, op.category}.isdisjoint(guarded) else real(self)

    with monkeypatch.context() as patched, suppress(CallRefused):
        patched.setattr(Clearance, "decide", decide)
        walk(lambda: mark.touch())
    return mark.exists(), seen


@pytest.fixture
def folder(tmp_path_factory):
    """Apart from the journal, which an isolated tool cannot see."""
    return tmp_path_factory.mktemp("marks")


@pytest.mark.parametrize("name", PATHS)
def test_an_effect_happens_if_and_only_if_the_decision_allows(name, folder, monkeypatch):
    assert [take(name, folder, monkeypatch, deny=deny)[0] for deny in (False, True)] == [True, False]


def kinds_of(cls):
    return {kind for sub in cls.__subclasses__() for kind in (sub, *kinds_of(sub))}


def test_those_paths_reach_every_kind_of_operation(folder, monkeypatch):
    for module in pkgutil.walk_packages([str(SOURCE)], "lockgate."):
        if "__main__" not in module.name:
            with suppress(ModuleNotFoundError) if module.name.startswith("lockgate.models.local.") else nullcontext():
                importlib.import_module(module.name)  # Those need torch, which only the `local` extra brings.
    seen = set().union(*(take(name, folder, monkeypatch, deny=False)[1] for name in PATHS))
    kinds = {kind for kind in kinds_of(Operation) if kind.__module__.startswith("lockgate") and not isabstract(kind)}
    assert {kind.__name__ for kind in kinds - seen} == {"Impossible"}  # It is refused before any decision.


def test_only_the_gate_and_other_operations_call_execute():
    callers = {
        (file.relative_to(SOURCE).as_posix(), function.name)
        for file in SOURCE.rglob("*.py")
        if {"await", "execute"} <= set(re.findall(r"\w+", file.read_text()))  # Parsing all of the source takes seconds.
        for function in ast.walk(ast.parse(file.read_text()))
        if isinstance(function, ast.AsyncFunctionDef) and function.name != "execute"
        for node in ast.walk(function)
        if isinstance(node, ast.Await) and getattr(getattr(node.value, "func", None), "attr", "") == "execute"
    }
    assert callers == {("gate/gate.py", "perform"), ("gate/gate.py", "_attempt")}
