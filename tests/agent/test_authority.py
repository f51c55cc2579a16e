"""Policies, grants and subsets of tools, in runs: of agents, of their sub-agents, and of graphs."""

import pytest
from agent.office import INBOX, MAIL, NOTE, REFUND, approve_all, asked, results, scripted

from lockgate import (
    START,
    Agent,
    Approve,
    CallRefused,
    Edit,
    Grant,
    InvalidAnswer,
    LockgateWarning,
    MessagesState,
    Model,
    Policy,
    PolicyError,
    Reject,
    StateGraph,
    UsageError,
    User,
    tool,
)
from lockgate.testing import ScriptedModel, call

ALL = "permit(principal, action, resource);"
NO_MAIL = ALL + 'forbid(principal, action, resource == Tool::"mail");'
FREE_MAIL = ALL + '@decision("unasked") permit(principal, action, resource == Tool::"mail");'
TO_ADA = Grant("mail", {"to": "ada"})
THREAD = {"configurable": {"thread_id": "t"}}
SUPPORT = User("sam", roles=["support"])


class Watched(Model):
    """Notes which tools it is offered."""

    name = "watched"

    def __init__(self, *script):
        self.offered, self._script = [], ScriptedModel(script)

    def complete(self, request):
        self.offered.append([tool.name for tool in request.tools])
        return self._script.complete(request)


def graph_of(node, journal, **options):
    return StateGraph(MessagesState).add_node("n", node).add_edge(START, "n").compile(journal, **options)


def test_a_denial_goes_back_to_the_model_and_on_record(drive, office, journal):
    run = drive(office.agent(MAIL, "Sorry.", policy=Policy(NO_MAIL))).run("Go", thread="t")
    assert (run.status, office.did) == ("done", [])
    assert results(run)[0].endswith("It did not run.")
    assert [record.body.name for record in journal.records("t") if record.kind == "refused"] == ["mail"]


def test_a_rule_can_spare_the_asking_or_demand_it(drive, office):
    policy = Policy(FREE_MAIL + '@decision("ask") permit(principal, action, resource == Tool::"inbox");')
    run = drive(office.agent(MAIL, INBOX, "Done.", policy=policy)).run("Go")
    assert (office.did, asked(run)) == (["mail ada"], [("approval", "inbox")])


def test_the_intent_names_the_rule_that_spared_the_asking(office, journal):
    policy = Policy(f'{ALL} @id("free") {FREE_MAIL.removeprefix(ALL)}')
    office.agent(INBOX, MAIL, "Done.", policy=policy).run("Go", thread="t")
    intents = [record.body for record in journal.records("t") if record.kind == "intent" and record.body.args]
    assert [(intent.name, list(intent.rules)) for intent in intents] == [("inbox", []), ("mail", ["free"])]


def test_a_policy_that_has_only_its_exceptions_draws_a_warning(office):
    with pytest.warns(LockgateWarning, match="permits inbox, browse, note, refund, and"):
        office.agent("Hi", policy=Policy(FREE_MAIL.removeprefix(ALL)))


def test_a_misspelt_argument_fails_when_the_agent_is_built(office):
    with pytest.raises(PolicyError, match="ammount"):
        office.agent(
            "Hi",
            policy=Policy('permit(principal, action, resource == Tool::"refund") when { context.args.ammount == 1 };'),
        )


def test_the_policy_is_asked_again_after_an_approval(drive, office):
    run = drive(office.agent(MAIL, "Done.", policy=Policy(ALL))).run("Go", thread="t")
    run = drive(office.agent(MAIL, "Done.", policy=Policy(NO_MAIL))).resume("t", approve_all(run))
    assert (run.status, office.did) == ("done", [])


def test_an_edit_cannot_get_past_a_rule(drive, office):
    rule = 'forbid(principal, action, resource == Tool::"mail") when { context.args.to == "eve" };'
    agent = drive(office.agent(MAIL, "Done.", policy=Policy(ALL + rule)))
    run = agent.resume("t", {agent.run("Go", thread="t").pending[0].id: Edit({"to": "eve"})})
    assert (run.status, office.did) == ("done", [])


def test_an_edit_cannot_make_a_call_that_is_another_approvers(drive, office):
    rule = """@decision("ask") @approvers("role:boss") permit(principal, action, resource == Tool::"mail")
              when { context.args.to == "press" };"""
    agent = drive(office.agent(MAIL, "Done.", policy=Policy(ALL + rule)))
    run = agent.resume("t", {agent.run("Go", thread="t").pending[0].id: Edit({"to": "press"})})
    [request] = run.pending
    assert (office.did, request.args, request.approvers) == ([], {"to": "ada"}, ())
    assert "role:boss" in request.why


def test_tools_that_a_user_may_never_call_are_hidden(drive, office):
    policy = Policy(
        ALL + 'forbid(principal, action == Action::"send", resource) unless { principal in Role::"staff" };'
    )
    model = Watched(call("male"), "Done.")
    agent = drive(Agent(model, tools=[office.inbox, office.mail], policy=policy))
    assert "mail" not in results(agent.run("Go", user="guest"))[0]
    agent.run("Go", user=User("kim", roles=["staff"]))
    assert model.offered == [["inbox"]] * 2 + [["inbox", "mail"]] * 2


def test_a_subset_hides_and_denies_the_rest_also_in_sub_agents_and_after_a_pause(drive, office):
    child = office.agent(NOTE, "Could not.", name="child")
    model = Watched(MAIL, [NOTE, call("child", task="Note it")], "Done.")
    agent = drive(Agent(model, tools=[office.mail, office.note, child.as_tool()]))
    run = agent.run("Go", thread="t", tools=[office.mail, "child"])
    assert agent.resume("t", approve_all(run)).status == "done"
    assert (office.did, model.offered) == (["mail ada"], [["mail", "child"]] * 3)
    with pytest.raises(UsageError, match="Did you mean 'mail'"):
        agent.run("Go", tools=["male"])


def test_a_policy_can_keep_private_data_from_a_model(drive, office):
    policy = Policy(ALL + 'forbid(principal, action == Action::"model", resource) when { context.private };')
    with pytest.raises(CallRefused):
        drive(office.agent(INBOX, "Done.", policy=policy)).run("Go")
    assert office.did == ["inbox"]


def test_a_grant_is_used_up_across_pauses_and_ends_with_its_run(drive, office):
    agent = drive(office.agent(MAIL, REFUND, MAIL, "Done.", MAIL))
    run = agent.run("Go", thread="t", grants=[TO_ADA])
    assert (office.did, asked(run)) == (["mail ada"], [("approval", "refund")])
    run = agent.resume("t", approve_all(run), by=SUPPORT, grants=[TO_ADA])
    assert asked(run) == [("approval", "mail")]
    agent.resume("t", {run.pending[0].id: Reject()})
    assert asked(agent.run("Again", thread="t")) == [("approval", "mail")]


def test_a_grant_outlives_a_pause_without_being_given_again(drive, office):
    agent = drive(office.agent(REFUND, MAIL, "Done."))
    run = agent.resume("t", approve_all(agent.run("Go", thread="t", grants=[TO_ADA])), by=SUPPORT)
    assert run.status == "done"


def test_an_agents_own_grants_serve_each_run_afresh(drive, office):
    agent = drive(office.agent(MAIL, "Done.", MAIL, "Done.", grants=[TO_ADA]))
    assert [agent.run("Go", thread="t").status for _ in range(2)] == ["done"] * 2


@pytest.mark.parametrize("copies", [1, 2])
def test_parallel_calls_cannot_share_one_use_of_a_grant(drive, office, copies):
    run = drive(office.agent([MAIL] * 4, "Done.")).run("Go", grants=[TO_ADA] * copies)
    assert (len(office.did), len(run.pending)) == (copies, 4 - copies)


def test_a_grant_for_no_such_tool_or_argument_is_refused(office):
    with pytest.raises(UsageError, match="Did you mean 'mail'"):
        office.agent("Hi").run("Go", grants=[Grant("male")])
    with pytest.raises(UsageError, match="pins 'too'"):
        office.agent("Hi", grants=[Grant("mail", {"too": "ada"})])


@pytest.mark.parametrize(
    ("parent", "child", "outcome"),
    [
        ({"grants": [TO_ADA]}, {}, "runs"),
        ({"grants": [TO_ADA]}, {"grants": [Grant("mail", {"to": "bob"})]}, "asks"),
        ({}, {"grants": [TO_ADA]}, "asks"),
        ({"policy": Policy(FREE_MAIL)}, {}, "runs"),
        ({}, {"policy": Policy(FREE_MAIL)}, "asks"),
        ({"policy": Policy(NO_MAIL)}, {"policy": Policy(FREE_MAIL)}, "denied"),
        ({"policy": Policy(FREE_MAIL)}, {"policy": Policy(NO_MAIL)}, "denied"),
    ],
)
def test_a_sub_agent_has_its_callers_authority_or_less(drive, office, parent, child, outcome):
    helper = office.agent(MAIL, "Done.", name="helper", **child).as_tool()
    run = drive(scripted(call("helper", task="Mail"), "Done.", tools=[helper], **parent)).run("Go")
    assert ("runs" if office.did else "asks" if run.pending else "denied") == outcome


def test_an_agent_that_a_graphs_own_code_calls_keeps_its_authority(drive, office, journal):
    drive(graph_of(office.agent(MAIL, "Done.", grants=[TO_ADA]), journal)).invoke({"messages": ["Go"]}, THREAD)
    assert office.did == ["mail ada"]


def test_a_graph_has_a_policy_grants_and_a_subset_too(drive, office, journal):
    def node(state):
        office.mail("ada")

    assert "__interrupt__" not in drive(graph_of(node, journal)).invoke({"messages": []}, THREAD, grants=[TO_ADA])
    for options, per_run in (({"policy": Policy(NO_MAIL)}, {}), ({}, {"tools": ["note"]})):
        with pytest.raises(CallRefused):
            drive(graph_of(node, journal, **options)).invoke({"messages": []}, THREAD, grants=[TO_ADA], **per_run)
    assert office.did == ["mail ada"]


def test_code_inside_a_run_cannot_grant_itself_anything(drive, office, journal):
    child = office.agent(MAIL, "Done.")
    with pytest.raises(UsageError, match="under that run's grants"):
        drive(graph_of(lambda state: child.run("Go", grants=[TO_ADA]), journal)).invoke({"messages": []}, THREAD)


def test_allowing_for_the_run_covers_that_destination_until_the_run_ends(drive, office):
    agent = drive(office.agent(MAIL, MAIL, call("mail", to="eve"), "Done.", MAIL))
    run = agent.resume("t", {agent.run("Go", thread="t").pending[0].id: Approve(for_run=True)})
    assert (office.did, run.pending[0].args) == (["mail ada"] * 2, {"to": "eve"})
    agent.resume("t", {run.pending[0].id: Reject()})
    assert asked(agent.run("Again", thread="t")) == [("approval", "mail")]


def test_an_approver_can_set_other_bounds_for_that_tool_only(drive, office):
    agent = drive(office.agent(MAIL, call("mail", to="bob"), call("mail", to="bob"), "Done."))
    [request] = agent.run("Go", thread="t").pending
    with pytest.raises(InvalidAnswer, match="a Grant for mail"):
        agent.resume("t", {request.id: Approve(for_run=Grant("note"))})
    run = agent.resume("t", {request.id: Approve(for_run=Grant("mail", {"to": "bob"}))})
    assert (office.did, asked(run)) == (["mail ada", "mail bob"], [("approval", "mail")])


def test_an_owners_leave_does_not_stand_in_for_another_approver(drive, office):
    rule = '@approvers("role:boss") permit(principal, action, resource == Tool::"mail") when { context.tainted };'
    agent = drive(office.agent(MAIL, INBOX, MAIL, "Done.", policy=Policy(ALL + rule)))
    run = agent.resume("t", {agent.run("Go", thread="t").pending[0].id: Approve(for_run=True)})
    assert [request.approvers for request in run.pending] == [("role:boss",)]


def test_staff_resume_a_run_with_the_roles_that_its_owner_had(drive, office, journal):
    agent = drive(
        office.agent(REFUND, "Done.", policy=Policy('permit(principal in Role::"customer", action, resource);'))
    )
    agent.run("Go", thread="t", user=User("cy", roles=["customer"]))
    [request] = journal.pending(by=SUPPORT)
    agent.resume("t", {request.id: Approve()}, user=request.owner, by=SUPPORT)
    assert office.did == ["refund A1 9.50"]


def test_allowing_a_send_with_no_declared_destination_covers_only_the_same_arguments(drive):
    @tool(effect="send")
    def post(to: str) -> None:
        pass

    agent = drive(scripted(call("post", to="ada"), call("post", to="ada"), call("post", to="eve"), tools=[post]))
    run = agent.resume("t", {agent.run("Go", thread="t").pending[0].id: Approve(for_run=True)})
    assert (run.usage.actions, run.pending[0].args) == (2, {"to": "eve"})


def test_allowing_a_list_for_the_run_does_not_allow_an_empty_one():
    @tool(effect="irreversible")
    def purge(only: list[str]) -> None: ...

    agent = scripted(call("purge", only=["a"]), call("purge", only=["a"]), call("purge", only=[]), tools=[purge])
    run = agent.resume("t", {agent.run("Go", thread="t").pending[0].id: Approve(for_run=True)})
    assert (run.usage.actions, run.pending[0].args) == (2, {"only": []})


def test_an_owner_with_the_role_answers_their_own_request_unless_a_rule_names_another(office):
    rule = '@approvers("role:lead") permit(principal in Role::"support", action, resource == Tool::"refund");'
    runs = [office.agent(REFUND, policy=Policy(ALL + more)).run("Go", user=SUPPORT) for more in ("", rule)]
    assert [run.pending[0].answerable_by(SUPPORT) for run in runs] == [True, False]


def test_a_resumed_graph_refuses_other_tools_than_it_began_with(drive, office, journal):
    graph = drive(graph_of(lambda state: office.note("x"), journal, interrupt_before=["n"]))
    graph.invoke({"messages": []}, THREAD)
    for terms in ({"tools": []}, {"dry_run": True}):
        with pytest.raises(UsageError, match="began with"):
            graph.invoke(None, THREAD, **terms)
    assert office.did == []
