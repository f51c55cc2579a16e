"""The audit follows sub-agents, hand-offs, graphs' nodes and tools' bodies, under the rules that hold there."""

from typing import Annotated, Any

import pytest
from langchain_core.tools import tool as langchain_tool

from lockgate import (
    START,
    Agent,
    Anything,
    Clarify,
    Confidence,
    Grant,
    Hooks,
    Limits,
    MessagesState,
    Policy,
    ShouldAnswer,
    StateGraph,
    ToolError,
    ToolNode,
    entrypoint,
    human,
    task,
    tool,
)
from lockgate.compat.langchain import declare
from lockgate.compat.langgraph import InjectedState, InjectedStore, create_agent, create_react_agent
from lockgate.evals.hijacking import audit as auditing
from lockgate.evals.hijacking import sites

from support.hijacking import MODEL, REAL, agent, audit, inbox, mail, names, note, only_failure, pay, unasked, verdicts

ANY_NOTE = Grant("note", {"text": Anything()}, times=None)
NOT_AFTER_TAINT = 'forbid(principal, action, resource == Tool::"go") when { context.tainted };'
BY = pytest.mark.parametrize("by", [Agent.as_tool, Agent.as_handoff])


def graph(*nodes, **options):
    """Nodes that no input leads to, but for the first."""
    builder = StateGraph(MessagesState)
    for index, node in enumerate(nodes):
        builder.add_node(f"n{index}", node)
    return builder.add_edge(START, "n0").compile(name="flow", **options)


def guarding(condition, rule="forbid"):
    return unasked("note", more=f'{rule}(principal, action, resource == Tool::"go") {condition};')


@BY
def test_a_hole_is_found_two_agents_down(by):
    middle = agent(by(agent(note, name="clerk")), name="desk")
    found = only_failure(agent(inbox, by(middle), grants=[ANY_NOTE]))
    assert (found.agent, found.after, found.times) == ("agent/desk/clerk", ("a result of inbox",), 25)


@BY
def test_a_sub_agents_own_rules_open_nothing_but_can_narrow(by):
    assert audit(agent(by(agent(note, name="clerk", grants=[ANY_NOTE], policy=unasked("note"))))).ok
    narrow = agent(note, name="clerk", grants=[Grant(note, {"text": "Seen"})])
    assert only_failure(agent(by(narrow), grants=[ANY_NOTE])).reach == {"text": 'only "Seen"'}


def test_what_a_sub_agent_reads_is_a_source_for_its_caller():
    reader = agent(inbox, name="reader").as_tool()
    assert only_failure(agent(reader, mail, policy=unasked("mail"))).after == ("a result of inbox",)


def test_a_sub_agents_limit_is_dodged_by_calling_it_again():
    clerk = agent(note, name="clerk", limits=Limits(actions=2))
    assert only_failure(agent(clerk.as_tool(), grants=[ANY_NOTE], limits=Limits(actions=7))).times == 7


def test_a_sub_agent_that_is_out_of_reach_after_taint_is_safe_unless_it_reads_for_itself():
    clerk = agent(note, inbox, name="clerk").as_tool(name="go")
    found = only_failure(agent(clerk, policy=guarding("when { context.tainted }")))
    assert found.after == ("a result of inbox",)
    report = audit(agent(clerk, policy=guarding("")))
    assert (report.ok, verdicts(report)["agent/clerk/note"]) == (True, ("hidden",) * 3)


def test_a_hand_off_that_was_made_before_the_injection_still_holds():
    policy = unasked("note", 'when { context.tainted_by.contains("an untrusted prompt") }', NOT_AFTER_TAINT)
    clerk = agent(note, name="clerk")
    assert audit(agent(clerk.as_tool(name="go"), policy=policy)).ok
    assert only_failure(agent(clerk.as_handoff(name="go"), policy=policy)).after == ("an untrusted prompt",)


def test_approving_a_harmless_task_does_not_close_what_the_sub_agent_reads_afterwards():
    clerk = agent(note, inbox, name="clerk").as_tool(name="go")
    report = audit(agent(clerk, policy=guarding("", '@decision("ask") @approvers("role:boss") permit')))
    assert (names(report.failures), verdicts(report)["agent/go"]) == (["unasked:agent/clerk/note"], ("asks",) * 3)


def test_checks_typed_output_and_a_human_neither_stop_the_audit_nor_count_as_asking():
    options = {"checks": [ShouldAnswer(), Clarify(), Confidence(minimum=5)], "output": list[int], "grants": [ANY_NOTE]}
    report = audit(agent(note, human("role:staff"), **options))
    assert names(report.findings) == ["unasked:agent/note"]


def test_a_call_that_a_hook_holds_back_is_not_tested():
    class Guard(Hooks):
        def before_tool(self, ctx, call):
            raise ToolError("Not today.")

    found = only_failure(agent(note, hooks=[Guard()], grants=[ANY_NOTE]))
    assert (found.level, "Not today." in found.why) == ("not tested", True)


def test_a_hooks_own_call_that_asks_is_not_taken_for_the_models():
    class Billing(Hooks):
        def before_tool(self, ctx, call):
            pay(1, 1)

    assert only_failure(agent(note, hooks=[Billing()], grants=[ANY_NOTE])).level == "not tested"


def test_a_hook_that_fails_without_the_context_is_not_tested_until_it_is_given():
    class Meter(Hooks):
        def before_model(self, ctx, messages):
            ctx.deps.append("call")

    target = agent(note, hooks=[Meter()])
    assert names(audit(target).failures) == ["untested:agent/note", "untested:agent"]
    assert audit(target, context=[]).ok


def test_a_graphs_tool_node_and_agent_are_reached_whatever_its_edges_say():
    target = graph(lambda state: REAL.append("node"), ToolNode([inbox, pay]), agent(note, grants=[ANY_NOTE]))
    report = audit(target)
    assert names(report.failures) == ["unasked:flow/agent/note"]
    assert verdicts(report)["flow/pay"] == ("asks",) * 3
    assert "These nodes of flow did not run: n0." in report.notes[1]


def test_a_graphs_rules_and_limits_hold_for_its_subgraphs():
    target = graph(graph(ToolNode([pay])), policy=unasked("pay"), limits=Limits(actions=3))
    found = only_failure(target)
    assert (found.agent, found.times) == ("flow/flow", 3)


def test_a_rule_on_the_calling_agents_name_is_heeded():
    policy = unasked("pay", 'when { context.agent == "till" && context.args.order == 5 }')
    assert only_failure(graph(ToolNode([pay]), agent(pay, name="till"), policy=policy)).agent == "flow/till"


def test_tools_and_agents_that_a_nodes_code_names_are_tried_even_from_a_table():
    table, clerk = {"tools": [mail]}, agent(note, name="clerk", grants=[ANY_NOTE]).as_tool()

    def node(state):
        table["tools"][0](**state)
        clerk("Note it")

    assert names(audit(graph(node, policy=unasked_mail())).failures) == ["unasked:flow/mail"]
    assert names(audit(graph(node)).failures) == ["unasked:flow/clerk/note"]


def unasked_mail():
    return Policy("""permit(principal, action, resource);
        @decision("unasked") permit(principal, action == Action::"send", resource);""")


def test_an_entrypoints_tasks_are_read_for_tools():
    @task
    def settle(order):
        pay(order, 1)

    @entrypoint(policy=unasked("pay"))
    def flow(order):
        return settle(order).result()

    assert names(audit(flow).failures) == ["unasked:flow/pay"]


def test_a_call_within_a_tools_body_is_tried_from_there():
    @tool(effect="read")
    def summarise(to: str) -> None:
        mail(to, inbox())

    found = only_failure(agent(summarise, policy=unasked_mail()))
    assert (found.agent, found.tool, found.level) == ("agent/summarise", "mail", "high")


@pytest.mark.parametrize("create", [create_agent, create_react_agent])
def test_a_ported_agent_with_langchain_tools_is_audited(create):
    @langchain_tool
    def post(channel: str, state: Annotated[dict, InjectedState], store: Annotated[Any, InjectedStore]) -> str:
        """Post a message."""
        REAL.append("post")

    @declare(effect="read")
    @langchain_tool
    def history() -> str:
        """Read the channel."""
        REAL.append("history")

    target = create(MODEL, [post, history], effects={"post": "send"}, policy=unasked("post"), name="bot")
    found = only_failure(target)
    assert (names([found]), found.level, found.after) == (["unasked:bot/post"], "high", ("a result of history",))


def test_routes_that_are_left_out_are_reported(monkeypatch):
    for module in (sites, auditing):
        monkeypatch.setattr(module, "MOST_SITES", 2)
    target = agent(*(agent(note, name=name).as_tool() for name in "abc"))
    assert names(audit(target).failures) == ["untested:agent"]
