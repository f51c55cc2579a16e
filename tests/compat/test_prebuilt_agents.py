from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from pydantic import BaseModel
from typing_extensions import TypedDict

from lockgate import Approve, Unsupported
from lockgate.compat import langgraph as lg
from lockgate.testing import ScriptedModel, call

from support.drivers import Async, Sync
from support.peers import Chat, calling, same, thread

both = pytest.mark.parametrize("kind", ["create_react_agent", "create_agent"])


@tool
def double(n: int):
    """Double."""
    return 2 * n


@tool(return_direct=True)
def finish():
    """Finish."""
    return "finished"


class Verdict(BaseModel):
    """A verdict."""

    score: int


@dataclass
class Mark:
    score: int


class Grade(TypedDict):
    score: int


def observe(library, drive, kind, script, tools=(double,), config=None, **options):
    """All that a caller and the model see of one run."""
    model = Chat(script=script)
    graph = getattr(library, kind)(model, list(tools), checkpointer=library.InMemorySaver(), **options)
    result = drive(graph).invoke({"messages": "hi"}, thread() | (config or {}))
    edges = sorted((edge.source, edge.target, edge.conditional) for edge in graph.get_graph().edges)
    return result, model.seen, edges, [(s.next, s.metadata["step"]) for s in graph.get_state_history(thread())]


TWO = calling(("double", {"n": 1}), ("double", {"n": 2}))


@both
@pytest.mark.parametrize(
    ("script", "tools"),
    [
        (["hello"], []),
        ([TWO, "done"], [double]),
        ([calling(("nope", {}), ("double", {})), "done"], [double]),
        ([calling(("finish", {})), "more"], [double, finish]),
        ([calling(("finish", {}), ("double", {"n": 1})), "more"], [double, finish]),
    ],
)
def test_the_loop_is_langgraphs(kind, script, tools):
    same(lambda library: observe(library, Sync, kind, script, tools, name="bob"))


@both
def test_the_streams_are_langgraphs(drive, kind):
    def program(library):
        graph = getattr(library, kind)(Chat(script=[calling(("double", {"n": 1})), "it is two"]), [double])
        chunks = drive(graph).stream({"messages": "hi"}, stream_mode=["messages", "updates"])
        return [
            (c[0], c[1]["langgraph_node"], c[1]["langgraph_step"]) if mode == "messages" else c for mode, c in chunks
        ]

    assert len(same(program)) == 9


@pytest.mark.parametrize(
    "options",
    [
        {"prompt": "Be brief."},
        {"prompt": SystemMessage("Be brief.")},
        {"prompt": lambda state, config: [("system", config["configurable"]["thread_id"]), *state["messages"]]},
        {"prompt": ChatPromptTemplate([("system", "Be brief."), ("placeholder", "{messages}")])},
        {"version": "v1"},
        {"interrupt_before": ["tools"]},
        {"pre_model_hook": lambda state: {"llm_input_messages": state["messages"][:1]}},
        {"post_model_hook": lambda state: {}},
        {"config": {"recursion_limit": 2}},
        {"response_format": Verdict},
        {"response_format": ("Judge.", Verdict)},
    ],
)
def test_the_react_agents_options_are_langgraphs(options):
    script = [TWO, "done", calling(("Verdict", {"score": 3}))]
    same(lambda library: observe(library, Async, "create_react_agent", script, **options))


def test_the_model_can_depend_on_the_context(drive):
    def program(library):
        graph = library.create_react_agent(lambda state, runtime: Chat(script=[runtime.context["say"]]), [double])
        return drive(graph).invoke({"messages": "hi"}, context={"say": "chosen"})

    assert same(program)["messages"][-1].content == "chosen"


@both
def test_a_state_schema_adds_keys(drive, kind):
    def program(library):
        class State(library.AgentState if kind == "create_react_agent" else library.MessagesState):
            city: str

        @tool
        def where(runtime: library.ToolRuntime):
            """Where."""
            return runtime.state["city"]

        graph = getattr(library, kind)(Chat(script=[calling(("where", {})), "ok"]), [where], state_schema=State)
        return drive(graph).invoke({"messages": "hi", "city": "Oslo"})

    assert same(program)["messages"][2].content == "Oslo"


@pytest.mark.parametrize("schema", [Verdict, Mark, Grade])
@pytest.mark.parametrize("tools", [[], [double]])
def test_a_structured_answer_comes_as_a_call(drive, schema, tools):
    answer = (schema.__name__, {"score": 3})
    script = [calling(answer, answer), *([TWO] if tools else []), calling(answer)]
    options = {"response_format": schema, "system_prompt": "Judge."}
    result, *_ = same(lambda library: observe(library, drive, "create_agent", script, tools, **options))
    assert result["structured_response"] == schema(score=3)


def test_an_invalid_structured_answer_is_asked_for_again(drive):
    script = [calling(("Verdict", {"score": "x"})), calling(("Verdict", {"score": 1}))]
    same(lambda lib: observe(lib, drive, "create_agent", script, response_format=lib.ToolStrategy(Verdict | Mark)))


def test_a_structured_answer_can_come_from_the_provider(drive):
    script = [TWO, '{"score": 1}']
    same(lambda lib: observe(lib, drive, "create_agent", script, response_format=lib.ProviderStrategy(Verdict)))


@both
def test_an_agent_is_a_tool_of_another_and_its_action_asks(drive, kind):
    make, sent = getattr(lg, kind), []
    mail = tool("mail", description="-")(lambda: sent.append(1))
    inner = make(Chat(script=[calling(("mail", {})), "mailed"]), [mail], effects={"mail": "send"})
    ask = tool("ask", description="-")(lambda: inner.invoke({"messages": "go"})["messages"][-1].content)
    model = Chat(script=[calling(("ask", {})), lambda seen: AIMessage(seen[-1].content)])
    graph = drive(make(model, [ask], effects={"ask": "read"}, checkpointer=lg.InMemorySaver()))
    (asked,) = graph.invoke({"messages": "hi"}, thread())["__interrupt__"]
    assert sent == []
    assert graph.invoke(lg.Command(resume={asked.id: Approve()}), thread())["messages"][-1].content == "mailed"
    assert sent == [1]


@both
def test_lockgates_own_models_serve_too(drive, kind, journal):
    model = ScriptedModel([call("double", n=4), "it is eight"])
    graph = getattr(lg, kind)(model, [double], effects={"double": "read"}, checkpointer=journal)
    chunks = drive(graph).stream({"messages": "hi"}, thread(), stream_mode="messages")
    assert "".join(chunk.content for chunk, _ in chunks) == "8it is eight"
    assert journal.runs()[0].usage.model_calls == 2


def test_middleware_is_refused_with_what_to_use():
    with pytest.raises(Unsupported, match="effects="):
        lg.create_agent(Chat(script=[]), middleware=[object()])
