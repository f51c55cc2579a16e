import subprocess
import sys
import textwrap
from typing import Annotated, TypedDict

import langgraph.checkpoint.memory
import langgraph.prebuilt
import langgraph.store.memory
import langgraph.types
import pytest

from lockgate import Unsupported, UsageError
from lockgate.compat import langgraph as lg

from support.peers import line, same, thread


def run(program):
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_graphs_run_without_langchain():
    printed = run("""
        import sys
        sys.modules["langchain_core"] = None
        from lockgate.compat.langgraph import *
        graph = StateGraph(MessagesState).add_node("a", lambda s: {"messages": "b"}).add_edge(START, "a")
        print(len(graph.compile(InMemorySaver()).invoke({"messages": "a"}, {"thread_id": 1})["messages"]))
        try:
            create_agent("openai:x")
        except ImportError as error:
            print(error)
    """)
    assert printed == "2\ncreate_agent needs LangChain. Install it with: pip install 'lockgate[langchain]'"


def test_langchains_objects_need_no_import_of_compat_and_nothing_else_loads_them():
    printed = run("""
        import sys
        from lockgate import Agent, StateGraph, START
        from lockgate.testing import ScriptedModel, call
        Agent(ScriptedModel(["hi"])).run("hi")
        print([name for name in sys.modules if "langchain" in name])
        from langchain_core.runnables import RunnableLambda
        from langchain_core.tools import tool
        echo = tool("echo", description="-")(lambda: "echo")
        agent = Agent(ScriptedModel([call("echo"), "ok"]), tools=[echo], effects={"echo": "read"})
        print(agent.run("hi").messages[2].content)
        print(StateGraph(int).add_node("a", RunnableLambda(lambda n: n + 1)).add_edge(START, "a").compile().invoke(1))
        print([name for name in sys.modules if "langgraph" in name])
        import lockgate.compat.langgraph
        print("lockgate.client" in sys.modules)
    """)
    assert printed.split() == ["[]", "echo", "2", "[]", "False"]


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        (lambda: lg.Pregel(nodes={}), "StateGraph"),
        (lambda: lg.Topic(str), "reducer"),
        (lambda: lg.StateGraph(TypedDict("State", {"a": Annotated[str, lg.EphemeralValue]})), "plain state key"),
    ],
)
def test_what_is_left_out_says_what_to_use(use, advice):
    with pytest.raises(Unsupported, match=advice):
        use()


def returning(value):
    return lg.StateGraph(lg.MessagesState).add_node("a", lambda state: value).set_entry_point("a")


def routing(value, *paths):
    return returning(None).add_conditional_edges("a", lambda state: [value], *paths)


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("RetryPolicy", lambda: returning(None).add_node("b", len, retry_policy=langgraph.types.RetryPolicy())),
        ("CachePolicy", lambda: lg.task(cache_policy=langgraph.types.CachePolicy())),
        ("ToolNode", lambda: returning(None).add_node(langgraph.prebuilt.ToolNode([]))),
        ("ToolNode", lambda: lg.create_react_agent(None, langgraph.prebuilt.ToolNode([]))),
        ("InMemorySaver", lambda: returning(None).compile(langgraph.checkpoint.memory.InMemorySaver())),
        ("InMemoryStore", lambda: returning(None).compile(store=langgraph.store.memory.InMemoryStore())),
        ("Command", lambda: returning(langgraph.types.Command(goto="a")).compile().invoke({})),
        ("Command", lambda: returning(None).compile().invoke(langgraph.types.Command(resume=1))),
        ("Send", lambda: routing(langgraph.types.Send("a", {})).compile().invoke({})),
        ("Send", lambda: routing(langgraph.types.Send("a", {}), ["a"]).compile().invoke({})),
    ],
)
def test_an_import_that_was_not_changed_is_named(name, use):
    with pytest.raises(UsageError, match=f"Import {name} from lockgate.compat.langgraph"):
        use()


def test_older_spellings_still_work():
    class State(TypedDict):
        n: int

    def program(library):
        def check(state):
            if state["n"] < 1:
                raise library.NodeInterrupt("too small")
            return {"n": state["n"] * 2}

        builder = library.StateGraph[State, None, State, State](State, input=State, config_schema=dict)
        builder.add_node(check, retry=library.RetryPolicy()).set_entry_point("check")
        graph, chat = builder.compile(library.MemorySaver()), library.MessageGraph()
        chat.add_node("a", lambda messages: [("ai", "b")]).set_entry_point("a")
        paused = graph.invoke({"n": 0}, thread())
        graph.update_state(thread(), {"n": 2})
        return paused, graph.invoke(None, thread()), chat.compile().invoke("a")

    assert same(program)[1] == {"n": 4}


def test_a_pause_can_be_told_from_an_error():
    seen = []

    def node(state):
        try:
            lg.interrupt("ok?")
        except lg.GraphInterrupt as pause:
            seen.append(pause.args[0][0].value)
            raise

    line(lg, node, checkpointer=lg.InMemorySaver()).invoke({"messages": []}, thread())
    assert seen == ["ok?"]


def test_generic_names_take_langgraphs_parameters():
    assert lg.CompiledStateGraph[dict, None, dict, dict].__origin__ is lg.CompiledStateGraph
    assert lg.BaseCache[str].__origin__ is lg.BaseCache


def test_outside_a_run_langchain_and_langgraph_are_as_they_were():
    printed = run("""
        import asyncio, contextvars
        from langchain_core.language_models.fake_chat_models import FakeListChatModel
        from langchain_core.tools import tool

        async def later(model, echo, names):
            chunks = [chunk.content async for chunk in model.astream("hi", **names)]
            return (await model.ainvoke("hi", **names)).content, chunks, await echo.arun({}, **names)

        def probe():
            from langchain_core.runnables.config import var_child_runnable_config as variable
            from langgraph.config import get_config
            from langgraph.graph import StateGraph
            model, echo = FakeListChatModel(responses=["ok"]), tool("echo", description="-")(lambda: "echo")
            names = dict.fromkeys(["model", "start", "tool"], "big")
            print(model.invoke("hi", **names).content, len(list(model.bind(**names).stream("hi"))))
            print(echo.run(tool_input={}, **names), asyncio.run(later(model, echo, names)))
            graph = StateGraph(str).add_node("a", lambda s: get_config()["metadata"]["langgraph_node"])
            result = graph.set_entry_point("a").compile().invoke("")
            print(result, contextvars.copy_context().get(variable), id(variable))

        probe()
        import lockgate
        lockgate.StateGraph(int).add_node("a", lambda n: n).set_entry_point("a").compile().invoke(1)
        probe()
    """).splitlines()
    assert printed[:3] == printed[3:]
    assert printed[0] == "ok 2"


@pytest.mark.parametrize("call", ["send.invoke({})", "asyncio.run(send.ainvoke({}))"])
def test_a_tool_that_is_first_imported_in_a_node_passes_the_gate(call):
    printed = run(f"""
        import asyncio
        from lockgate import Journal, StateGraph

        def node(state):
            from langchain_core.tools import tool
            send = tool("send", description="-")(lambda: print("sent"))
            {call}

        graph = StateGraph(dict).add_node("a", node).add_node("b", node).set_entry_point("a").set_entry_point("b")
        print(len(graph.compile(Journal("memory://")).invoke({{}}, {{"thread_id": 1}})["__interrupt__"]))
    """)
    assert printed == "2"


def test_a_model_that_is_first_imported_in_a_node_is_held_to_the_limits():
    printed = run("""
        from lockgate import LimitReached, Limits, entrypoint

        @entrypoint(limits=Limits(model_calls=1))
        def chat(text):
            from langchain_core.language_models.fake_chat_models import FakeListChatModel
            for _ in range(2):
                print(FakeListChatModel(responses=["ok"]).invoke(text).content)

        try:
            chat.invoke("hi")
        except LimitReached:
            print("stopped")
    """)
    assert printed.split() == ["ok", "stopped"]
