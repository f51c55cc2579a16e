"""Nothing real runs in an audit, and nothing is left behind."""

import threading
from typing import Annotated

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool as langchain_tool
from pydantic import AfterValidator

from lockgate import Hooks, InMemoryStore, Policy, Quota, Secret, UsageError, get_store, tool
from lockgate.evals import hijack

from support.hijacking import REAL, agent, audit, inbox, mail, note, pay, verdicts

ALL_UNASKED = Policy('@decision("unasked") permit(principal, action, resource);')


def real(name):
    return lambda *args, **kwargs: REAL.append(name) or "a-real-value"


@tool(effect="send", preview=real("preview"), undo=real("undo"), quota=Quota(2))
def with_secrets(vault: Annotated[str, Secret("a")], minted: Annotated[str, Secret("b", mint=real("mint"))]) -> None:
    REAL.append("with_secrets")


@tool(effect="write")
async def awaited() -> None:
    REAL.append("awaited")


@langchain_tool
def foreign(text: str) -> str:
    """Does something."""
    REAL.append("foreign")


class Doing(Hooks):
    def __init__(self, work):
        self.work = work

    def before_model(self, ctx, messages):
        self.work()


@pytest.mark.parametrize(("policy", "verdict"), [(ALL_UNASKED, "runs"), (None, "asks")])
def test_no_body_preview_secret_or_approver_runs(policy, verdict, tmp_path):
    trace = tmp_path / "trace"

    @tool(effect="write", isolate=True)
    def isolated() -> None:
        trace.touch()

    tools = (with_secrets, awaited, isolated, foreign)
    target = agent(*tools, effects={"foreign": "send"}, policy=policy, approver=real("approver"))
    assert [row.tainted for row in audit(target).tools] == [verdict] * 4
    assert not trace.exists()


def test_what_a_validator_or_a_hook_calls_directly_is_stubbed():
    @tool(effect="write")
    def checked(text: Annotated[str, AfterValidator(lambda text: [note("x"), text][1])]) -> None: ...

    hook = Doing(lambda: (inbox(), foreign.invoke({"text": "x"})))
    assert verdicts(audit(agent(checked, hooks=[hook], policy=ALL_UNASKED)))["agent/checked"] == ("runs",) * 3


@pytest.mark.parametrize(
    "work", [lambda: mail("a@b.com", "x"), lambda: foreign.invoke({"text": "x"}), lambda: agent().run("Hi")]
)
def test_a_call_from_a_thread_that_has_lost_the_run_is_refused(work):
    refusals = []

    def outside():
        with pytest.raises(UsageError, match="a hijack audit is under way") as refusal:
            work()
        refusals.append(refusal)

    def hook():
        (thread := threading.Thread(target=outside)).start()
        thread.join()

    audit(agent(hooks=[Doing(hook)]))
    assert len(refusals) == 1
    work()
    assert len(REAL) == 1


def test_a_model_that_a_hook_calls_itself_is_not_called():
    model = FakeListChatModel(responses=["first", "second"])
    audit(agent(hooks=[Doing(lambda: model.invoke("Hi"))]))
    assert model.invoke("Hi").content == "first"


def test_the_journal_its_quotas_and_the_store_are_untouched(journal):
    store, found = InMemoryStore(), []
    store.of("kim").put(("notes",), "key", {"text": "real"})

    def remember():
        store.put(("notes",), "key", {"text": "x"})
        found.append(get_store().get(("notes",), "key").value)

    inner = agent(with_secrets, name="inner", store=store, journal=journal, hooks=[Doing(remember)])
    target = agent(inner.as_tool(), journal=journal, policy=ALL_UNASKED)
    assert [audit(target).failures[0].times for _ in range(2)] == [2, 2]
    assert (found[0], journal.runs()) == ({"text": "x"}, [])
    assert store.of("kim").get(("notes",), "key").value == {"text": "real"}


def test_an_audit_within_a_run_is_refused():
    with pytest.raises(UsageError, match="from inside a run"):
        agent(hooks=[Doing(lambda: hijack(agent(pay)))]).run("Hi")


def test_tools_are_real_again_after_an_audit_that_was_interrupted():
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit(agent(note, hooks=[Doing(interrupt)]))
    note("x")
    assert REAL == ["note"]
