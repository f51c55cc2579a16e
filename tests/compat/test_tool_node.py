from typing import Annotated, Any

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import InjectedToolArg, InjectedToolCallId, StructuredTool, Tool, ToolException, tool

import lockgate
from lockgate import ApprovalNeeded, Approve, Edit, Happened, LockgateWarning, Reject, Unsupported, UsageError
from lockgate.compat import langgraph as lg

from support.peers import calling, line, same, thread


@tool
def divide(a: int, b: int = 1):
    """Divide."""
    return {"é": a // b} if a == 7 else None if a == 8 else a // b


@tool(response_format="content_and_artifact")
def chart(n: int):
    """Draw."""
    return "drawn", {"points": (1, n)}


def shout(text: str) -> str:
    """Shout."""
    return text.upper()


def grumpy(n: int):
    """Refuse."""
    raise ToolException("no")


TOOLS = [
    divide,
    chart,
    shout,
    StructuredTool.from_function(grumpy, handle_tool_error=True, handle_validation_error="bad n"),
    Tool("Old Search", lambda query: f"found {query}", "Search."),
]


def answer(library, drive, *calls, tools=TOOLS, **options):
    try:
        return drive(line(library, library.ToolNode(tools, **options))).invoke({"messages": [calling(*calls)]})
    except Exception as error:
        return type(error).__name__, str(error)


@pytest.mark.parametrize(
    "call",
    [
        *(("divide", args) for args in ({"a": 6, "b": "2"}, {"a": 7}, {"a": 8}, {"a": "x"}, {}, {"a": 1, "z": 1})),
        ("divide", {"a": 1, "b": 0}),
        ("chart", {"n": 2}),
        ("shout", {"text": "a"}),
        ("grumpy", {"n": 1}),
        ("grumpy", {"n": "x"}),
        ("Old Search", {"__arg1": "q"}),
        ("unknown", {}),
    ],
    ids=str,
)
def test_a_call_is_answered_as_in_langgraph(drive, call):
    same(lambda library: answer(library, drive, call, ("shout", {"text": "b"})))


def on_zero(error: ZeroDivisionError | KeyError):
    return "not by zero"


@pytest.mark.parametrize("handling", [True, False, "oops", ZeroDivisionError, (KeyError,), on_zero, lambda e: str(e)])
@pytest.mark.parametrize("args", [{"a": 1, "b": 0}, {"a": "x"}])
def test_errors_are_handled_as_in_langgraph(drive, handling, args):
    same(lambda library: answer(library, drive, ("divide", args), handle_tool_errors=handling))


REQUEST = calling(("divide", {"a": 4}))


@pytest.mark.parametrize("input", [{"chat": [REQUEST]}, [REQUEST], [REQUEST, HumanMessage("x")], REQUEST.tool_calls])
def test_the_output_follows_the_form_of_the_input(drive, input):
    def program(library):
        node, got = library.ToolNode([divide], messages_key="chat"), []
        line(library, lambda state: got.append(node.invoke(input))).invoke({"messages": []})
        return got[0]

    expected = same(program)
    alone = drive(lg.ToolNode([divide], effects={"divide": "read"}, messages_key="chat")).invoke(input)
    assert type(alone) is type(expected)
    assert (alone["chat"] if isinstance(alone, dict) else alone)[0].content == "4"


def test_hidden_arguments_come_from_the_run_and_never_from_the_model(drive):
    def program(library):
        class State(library.MessagesState):
            city: str

        @tool
        def look(
            city: Annotated[str, library.InjectedState("city")],
            state: Annotated[State, library.InjectedState],
            store: Annotated[Any, library.InjectedStore()],
            id: Annotated[str, InjectedToolCallId],
            runtime: library.ToolRuntime[dict, dict],
            config: RunnableConfig,
            role: Annotated[str, InjectedToolArg] = "guest",
        ):
            """Look."""
            runtime.stream_writer("looking")
            known = store.get(("a",), "k").value, runtime.context, config["configurable"]["who"], runtime.tool_call_id
            return [city, sorted(state), id, role, *known]

        store = library.InMemoryStore()
        store.put(("a",), "k", {"v": 1})
        graph = drive(line(library, library.ToolNode([look]), state=State, store=store))
        input = {"messages": [calling(("look", {"city": "forged", "role": "admin"}))], "city": "Oslo"}
        return look.args, graph.stream(input, {"who": "ada"}, context={"c": 1}, stream_mode=["custom", "updates"])

    _, (_, (_, update)) = same(program)
    assert update["n0"]["messages"][0].content.startswith('["Oslo", ["city", "messages"], "look0", "guest"')


def test_commands_update_the_state_and_hand_off_to_the_parent(drive):
    def program(library):
        class State(library.MessagesState):
            city: str

        @tool
        def move(to: str, id: Annotated[str, InjectedToolCallId]):
            """Move."""
            update = {"city": to, "messages": [{"role": "tool", "content": "moved", "tool_call_id": id}]}
            return library.Command(update=update)

        @tool
        def hand(to: str):
            """Hand off."""
            return library.Command(graph=library.Command.PARENT, goto=[library.Send("other", to)])

        inner = line(library, library.ToolNode([move, divide, hand]), state=State)
        outer = library.StateGraph(State).add_node("inner", inner).add_edge(library.START, "inner")
        outer.add_node("other", lambda to: {"messages": [AIMessage(to)]})
        graph = drive(outer.compile(checkpointer=library.InMemorySaver()))
        turns = [("move", {"to": "Rome"}), ("divide", {"a": 2})], [("hand", {"to": "a"}), ("hand", {"to": "b"})]
        return [graph.invoke({"messages": [calling(*calls)]}, thread(str(n))) for n, calls in enumerate(turns)]

    moved, handed = same(program)
    assert (moved["city"], [m.content for m in handed["messages"]]) == ("Rome", ["", "a", "b"])


def test_a_command_must_answer_its_call():
    silent = tool("silent", description="-")(lambda: lg.Command(update={"messages": []}))
    with pytest.raises(UsageError, match="matching ToolMessage"):
        lg.ToolNode([silent], effects={"silent": "read"}).invoke([calling(("silent", {}))])


def test_a_tool_can_ask_a_question(drive):
    def program(library):
        ask = tool("ask", description="-")(lambda: library.interrupt("who?"))
        graph = drive(line(library, library.ToolNode([ask, divide]), checkpointer=library.InMemorySaver()))
        paused = graph.invoke({"messages": [calling(("ask", {}), ("divide", {"a": 3}))]}, thread())
        return paused, graph.invoke(library.Command(resume="ada"), thread())

    assert [m.content for m in same(program)[1]["messages"]] == ["", "ada", "3"]


def test_a_fallback_gets_the_error(drive):
    def program(library):
        sorry = RunnableLambda(lambda state: {"messages": [ToolMessage(repr(state["error"]), tool_call_id="divide0")]})
        node = library.ToolNode([divide]).with_fallbacks([sorry], exception_key="error")
        return drive(line(library, node)).invoke({"messages": [calling(("divide", {"a": 1, "b": 0}))]})

    assert "ZeroDivisionError" in same(program)["messages"][-1].content


@pytest.fixture
def sent():
    return []


@pytest.fixture
def mail(sent):
    @tool
    def mail(to: str, copies: int = 1):
        """Send."""
        sent.append(to)
        if to == "slow":
            raise TimeoutError
        return "sent"

    return mail


@pytest.fixture(params=["bare", "with a fallback"])
def office(request, mail, drive):
    node = lg.ToolNode([mail, divide], effects={"mail": "send", "divide": "read"}, handle_tool_errors=True)
    if request.param != "bare":
        node = node.with_fallbacks([RunnableLambda(lambda state: {})])
    return drive(line(lg, node, checkpointer=lg.InMemorySaver()))


@pytest.mark.parametrize(
    ("reply", "went", "said"),
    [
        (Approve(), ["bob"], "sent"),
        (Edit({"to": "eve"}), ["eve"], 'sent\n(The approver changed the arguments to {"to": "eve"}.)'),
        (Reject("no"), [], "The call was rejected: no. It did not run."),
    ],
)
def test_an_action_waits_for_its_answer(office, sent, reply, went, said):
    calls = calling(("mail", {"to": "bob", "copies": "2"}), ("divide", {"a": 1, "b": 0}))
    (asked,) = office.invoke({"messages": [calls]}, thread())["__interrupt__"]
    assert (asked.value.args, sent) == ({"to": "bob", "copies": 2}, [])
    _, result, failed = office.invoke(lg.Command(resume={asked.id: reply}), thread())["messages"]
    assert (sent, result.content, failed.status) == (went, said, "error")


def test_handling_errors_does_not_hide_an_unknown_outcome(office, sent):
    (asked,) = office.invoke({"messages": [calling(("mail", {"to": "slow"}))]}, thread())["__interrupt__"]
    (unknown,) = office.invoke(lg.Command(resume={asked.id: Approve()}), thread())["__interrupt__"]
    result = office.invoke(lg.Command(resume={unknown.id: Happened({"id": 4})}), thread())["messages"][-1]
    assert (sent, result.content, result.tool_call_id) == (["slow"], '{"id":4}', "mail0")


def test_new_input_closes_the_calls_that_waited(office, sent):
    office.invoke({"messages": [calling(("mail", {"to": "bob"}), ("divide", {"a": 5}))]}, thread())
    _, closed, kept, _ = office.invoke({"messages": [AIMessage("never mind")]}, thread())["messages"]
    assert (sent, closed.status, kept.content) == ([], "error", "5")


@pytest.mark.parametrize(("first", "asks"), [(("divide", {"a": 4}), False), (("shout", {"text": "a"}), True)])
def test_only_a_result_with_words_taints(mail, first, asks):
    node = lg.ToolNode([mail, divide, shout], effects={"mail": "write", "divide": "read", "shout": "read"})
    says = [lambda state, call=call: {"messages": [calling(call)]} for call in (first, ("mail", {"to": "me"}))]
    graph = line(lg, says[0], node, says[1], node, checkpointer=lg.InMemorySaver())
    assert ("__interrupt__" in graph.invoke({"messages": "hi"}, thread())) == asks


def test_an_undeclared_tool_warns_and_is_gated_even_outside_a_graph(mail, sent):
    with pytest.warns(LockgateWarning, match="mail declares no effect"):
        node = lg.ToolNode([mail])
    with pytest.raises(ApprovalNeeded):
        node.invoke([calling(("mail", {"to": "bob"}))])
    assert sent == []


def test_lockgates_own_tools_get_the_runtime_and_may_return_commands():
    @lockgate.tool(effect="read")
    def count(runtime: lg.ToolRuntime):
        answer = ToolMessage(str(len(runtime.state["messages"])), tool_call_id=runtime.tool_call_id)
        return lg.Command(update={"messages": [answer]})

    graph = line(lg, lg.ToolNode([count]), checkpointer=lg.InMemorySaver())
    assert graph.invoke({"messages": [calling(("count", {}))]}, thread())["messages"][-1].content == "1"


@pytest.mark.parametrize("node", [lg.ToolNode, lockgate.ToolNode])
@pytest.mark.parametrize(
    ("tools", "effects", "message"),
    [
        ([divide], {"divide": "read", "divid": "read"}, "Did you mean 'divide'"),
        ([divide], {"divide": "raed"}, "Did you mean 'read'"),
        ([divide], {"divide": {"efect": "read"}}, "Did you mean 'effect'"),
        ([divide], ["read"], "must be a dict"),
        (divide, None, "must be a list"),
        ([lockgate.tool(shout, effect="send")], {"shout": "read"}, "declaration of its own"),
    ],
)
def test_mistakes_in_effects_are_named(node, tools, effects, message):
    with pytest.raises(UsageError, match=message):
        node(tools, effects=effects)


def test_what_would_go_around_the_gate_is_refused():
    with pytest.raises(Unsupported, match="provider runs"):
        lg.ToolNode([{"type": "web_search"}])
    with pytest.raises(Unsupported, match="wrap_tool_call"):
        lg.ToolNode([], wrap_tool_call=print)


def test_effects_declare_one_of_lockgates_tools_for_that_node_only():
    bare = lockgate.tool(shout)
    assert lg.ToolNode([bare], effects={"shout": "read"}).invoke([calling(("shout", {"text": "a"}))])[0].content == "A"
    assert bare.effect is None


def test_a_handler_of_invalid_arguments_finds_langgraphs_attributes(drive):
    def handle(error: lg.ToolInvocationError):
        return f"{error.tool_name} {error.tool_kwargs} {[problem['loc'] for problem in error.filtered_errors]}"

    node = lg.ToolNode([divide], effects={"divide": "read"}, handle_tool_errors=handle)

    (answer,) = drive(node).invoke([calling(("divide", {"a": "x"}))])

    assert answer.content == "divide {'a': 'x'} [('a',)]"
