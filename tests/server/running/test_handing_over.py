"""A run does the same whether or not it changes workers, and whatever else happens on its thread."""

import logging

import pytest

from lockgate import Approve, User
from lockgate.core.errors import JournalError, LockgateWarning
from lockgate.graph import loop
from lockgate.server import logs
from lockgate.server.refusals import Conflict
from lockgate.server.running import admission, chores, crons
from lockgate.server.running.orders import Order, Start
from lockgate.server.running.worker import Worker

from support.serving import OPERATOR, says
from support.sites import USER, Bench

PAYING = """
from lockgate import Agent, Context, tool
from lockgate.server import Served
from lockgate.testing import ScriptedModel, call

paid = []

@tool(effect="irreversible")
def pay(ctx: Context[dict]) -> None:
    paid.append(ctx.deps["account"])

@tool(effect="irreversible", approvers="role:support")
def pay_by_staff(ctx: Context[dict]) -> None:
    paid.append(ctx.deps["account"])

def reply(messages):
    return call(messages[-1].content) if messages[-1].content in ("pay", "pay_by_staff") else "done"

payer = Served(Agent(ScriptedModel(reply), tools=[pay, pay_by_staff]), context=lambda user, sent: sent)
"""


@pytest.mark.parametrize("breakpoint", [{"interrupt_before": ["third"]}, {"interrupt_after": ["second"]}], ids=str)
@pytest.mark.parametrize("how", ["drained", "dead"])
def test_a_change_of_workers_passes_no_breakpoint(site, monkeypatch, breakpoint, how):
    run, commit = site.submit("steps", {}, **breakpoint), loop.commit
    first = site.claim(run.id)

    def commit_and_leave(frame, *args):
        commit(frame, *args)
        if frame.values.get("log") == ["first", "second"]:
            first.control.request_drain()
            if how == "dead":
                frame.run.log.close()
                site.runs.hand_back(first.run, crashed=True)
                first.is_over = True
                raise JournalError("The process is gone.")

    with monkeypatch.context() as patch:
        patch.setattr(loop, "commit", commit_and_leave)
        patch.setattr("lockgate.server.running.attempt._RETRY_SECONDS", 0)
        first.carry_out()
    site.work()

    assert (site.runs.find(run.id).status, site.values("steps")) == ("success", {"log": ["first", "second"]})
    site.submit("steps", **breakpoint)
    site.work()
    assert site.values("steps")["log"][-1] == "third"


def test_another_writer_just_after_the_claim_does_not_pass_for_the_run(site):
    claimed = site.claim(site.submit("echo", {"log": ["mine"]}).id)
    site.targets["echo"].graph.invoke({"log": ["theirs"]}, {"configurable": {"thread_id": "t1"}}, user=USER)

    claimed.carry_out()

    assert site.values("echo") == {"log": ["theirs", "echo", "mine", "echo"]}


@pytest.fixture
def paying(journal, tmp_path):
    (tmp_path / "paying_app.py").write_text(PAYING)
    site = Bench(journal, [f"{tmp_path}/paying_app.py:payer"])
    return site, site.targets["payer"].agent.tools[0].fn.__globals__["paid"]


def asked(site, text="pay"):
    site.submit("payer", says(text), context={"account": "A"})
    [run] = site.work()
    return run, site.asks.pending(run.place)[0]


def approve(site, run, request):
    site.journal.answer(request, Approve(), by=User(USER.id, ["support"]))
    return admission.follow_up(site, run.place)


@pytest.mark.parametrize("meanwhile", ["cancelled", "no input", "bad input", "new input", "deleted", "own answer"])
def test_an_approved_call_has_the_context_of_the_run_that_asked(paying, meanwhile):
    site, paid = paying
    run, request = asked(site, "pay_by_staff" if meanwhile == "new input" else "pay")
    other = {"context": {"account": "B"}}
    match meanwhile:
        case "cancelled":
            site.runs.cancel(site.submit("payer", says("hi"), **other), "interrupt", USER)
        case "no input":
            site.submit("payer", **other)
        case "bad input":
            site.submit("payer", {"messages": [{"role": "nobody"}]}, **other)
        case "new input":
            site.submit("payer", says("hi"), **other)
        case "deleted":
            site.runs.remove(run)
        case "own answer":
            site.submit("payer", command={"resume": {request.id: {"type": "approve"}}}, may_approve=True, **other)
    site.work()

    if meanwhile != "own answer":
        approve(site, run, request)
        site.work()

    assert paid == ["A"]


def test_new_input_that_rejects_the_request_brings_its_own_context(paying):
    site, paid = paying
    run, _ = asked(site)

    site.submit("payer", says("pay"), context={"account": "B"})
    site.work()
    approve(site, run, site.journal.pending(by=USER)[0])
    site.work()

    assert paid == ["B"]


def test_an_approval_waits_out_its_owners_cap(paying, monkeypatch):
    site, paid = paying
    monkeypatch.setattr("lockgate.server.running.attempt.CAPPED_SECONDS", 1e-9)
    run, request = asked(site)
    site.accounts.change(USER, by=OPERATOR, daily_tokens=0)
    follow_up = approve(site, run, request)

    site.claim(follow_up.id).carry_out()
    assert (site.runs.find(follow_up.id).is_open, paid) == (True, [])
    site.accounts.change(USER, by=OPERATOR, daily_tokens=None)
    chores.start_due(site)
    site.work()

    assert paid == ["A"]


def test_cancelling_a_follow_up_calls_off_what_was_approved(paying):
    site, paid = paying
    follow_up = approve(site, *asked(site))

    site.runs.cancel(follow_up, "interrupt", USER)
    site.work()
    chores.follow_answers(site)

    assert (site.work(), site.runs.find(follow_up.id).status, paid) == ([], "interrupted", [])


def test_untrusted_taints_whatever_form_the_input_has(site):
    site.submit("steps", command={"goto": [{"node": "third", "input": {"data": "x"}}]}, untrusted=True)
    site.work()

    assert site.journal.read("t1", USER)[1].labels.tainted == ("a remote caller",)


def test_runs_that_keep_dying_together_are_kept_apart_and_keep_their_place(site):
    worker, runs = Worker(site), [site.submit("echo", {}, thread=f"t{n}") for n in range(2)]
    for run in runs * 4:
        site.runs.hand_back(site.claim(run.id).run, crashed=True)
    site.runs.begin(second := site.claim(runs[1].id).run, 0, second.order)
    site.runs.hand_back(second)

    assert [worker._claim(run.id) is not None for run in runs] == [True, False]
    later = site.submit("echo", {}, thread="t1")
    assert [site.runs.find(run.id).status for run in (runs[1], later)] == ["waiting", "waiting"]


def test_a_cancelled_run_ends_though_no_worker_serves_its_graph(site, monkeypatch):
    run = site.submit("echo", {})
    site.runs.hand_back(site.runs.begin(site.claim(run.id).run, 0, run.order))
    del site.targets["echo"]
    site.runs.cancel(run, "interrupt", USER)

    monkeypatch.setattr("lockgate.journal.leases.LEASE_SECONDS", -1)
    chores.end_unwanted(site)

    assert site.runs.find(run.id).status == "interrupted"


def test_an_idempotency_key_is_good_for_one_request(site):
    def submit(input):
        return admission.submit(
            site, site.accounts.get(USER), "t1", "echo", Order("a"), Start(input), if_missing="create", id="r1"
        )

    assert submit({"data": 1}).id == submit({"data": 1}).id
    with pytest.raises(Conflict, match="another request"):
        submit({"data": 2})


def test_a_damaged_schedule_holds_up_no_other(site):
    now = site.journal.clock()
    for number, when in enumerate(["* * * * *", "*/5 * * * *"]):
        id = f"00000000-0000-4000-8000-{number:012}"
        crons.add(site, crons.Cron(id, USER, "echo", when, now, now, {"metadata": {}}, {}))
    first = "SELECT scope FROM lockgate_cards WHERE kind = 'crons' ORDER BY due LIMIT 1"
    site.annex.run(f"UPDATE lockgate_cards SET body = zeroblob(60) WHERE scope = ({first})")
    site.journal.clock.advance(300)

    with pytest.warns(LockgateWarning, match="was changed"):
        crons.fire_due(site)

    assert len(site.work()) == 1


@pytest.mark.parametrize(("extra", "ending"), [(logs.SEALED, "  ValueError"), (None, "  ValueError: private\\nforged")])
def test_an_errors_text_forges_no_line_and_a_runs_is_not_logged(extra, ending):
    try:
        raise ValueError("".join(["priv", "ate\n", "forged"]))
    except ValueError as error:
        record = logging.getLogger().makeRecord("", 40, "", 0, "Failed.", (), (None, error, None), extra=extra)

    assert logs._OneLine().format(record).splitlines()[-1] == ending
