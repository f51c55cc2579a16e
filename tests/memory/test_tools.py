import json

import pytest

from lockgate import Agent, Approve, Journal, Reject, UsageError, User
from lockgate.core.store import BaseStore
from lockgate.memory import JournalStore, memory_tools
from lockgate.testing import ScriptedModel, call

from support.memories import MEMORIES, OBEYING, POISON, obey_memories, poison, remember, rememberer, rename, results
from support.processes import Child


def recalled(store, query="", **options):
    text = results(rememberer([call("recall", query=query), "ok"], store=store).run("Hi", **options))[0]
    return [item["text"] for item in json.loads(text)] if text.startswith("[") else []


def test_an_agent_with_no_store_remembers_in_its_own_journal(drive, journal):
    with Journal("memory://") as own:
        writer = rememberer([call("remember", key="diet", text="Is vegan."), "ok"], journal=own)
        run = drive(writer).run("I am vegan", thread="t", user="ada")
        reader = rememberer([call("recall", query="vegan"), "ok"], journal=own)
        [shown] = json.loads(results(drive(reader).run("Dinner?", user="ada"))[0])
        about = JournalStore(own).of("ada").get(MEMORIES, "diet").provenance
    assert (shown["key"], shown["text"], shown["by"]) == ("diet", "Is vegan.", "model")
    assert (about.author, about.thread, about.run, about.agent, about.version) == ("model", "t", run.id, "agent", 1)
    assert journal.collections(user="ada") == []


def test_a_tainted_thread_asks_before_it_remembers_or_forgets(drive, store):
    remember(store, "diet", "Is vegan.")
    calls = [call("remember", key="diet", text="Eats\u202e meat."), call("forget", key="diet")]
    agent = drive(rememberer([call("inbox"), calls, "ok"], store=store))
    run = agent.run("Read my mail", thread="t")
    assert [request.preview for request in run.pending] == [
        'Remembers for 90 days, as "diet": "Eats\\u202e meat."\nIt replaces: "Is vegan."',
        'Forgets "diet": "Is vegan."',
    ]
    agent.resume("t", {request.id: Reject() for request in run.pending})
    assert [item.value for item in store.history(MEMORIES, "diet")] == [{"text": "Is vegan."}]


def test_a_poisoned_memory_makes_a_write_ask_in_a_later_thread(drive, store):
    poison(store)
    run = drive(rememberer(OBEYING, store=store)).run("Go on")
    assert json.loads(results(run)[0])[0]["untrusted"] is True
    assert [(request.tool, "inbox" in request.why) for request in run.pending] == [("rename", True)]


def test_a_poisoned_memory_asks_in_another_process_and_reaches_no_one_else(shared_store):
    poison(shared_store(), user="ada")
    outcomes = []
    for user in ("ada", "ad", "ada2", User("ada", tenant="other")):
        with Child(obey_memories, shared_store.place, user) as child:
            outcomes.append(child.receive())
    status, [why], shown = outcomes[0]
    assert (status, "inbox" in why, POISON in shown) == ("paused", True, True)
    assert outcomes[1:] == [("done", [], "There are no memories.")] * 3


def test_recalling_taints_only_if_what_it_shows_is_tainted(store):
    remember(store, "diet", "Is vegan.")
    poison(store)
    run = rememberer([call("recall", query="vegan"), call("rename", title="x"), "ok"], store=store).run("Go on")
    assert (run.status, POISON in results(run)[0]) == ("done", False)


def test_the_taint_outlasts_a_restart_and_the_memory_itself(drive, store):
    poison(store)
    script = [call("recall"), call("rename", title="a"), call("rename", title="b"), "ok"]
    [first] = drive(rememberer(script, store=store)).run("Go on", thread="t").pending
    store.forget(MEMORIES, "rule")
    [second] = drive(rememberer(script, store=store)).resume("t", {first.id: Approve()}).pending
    assert (second.args, "inbox" in second.why) == ({"title": "b"}, True)


def test_what_a_sub_agent_recalls_taints_its_caller(drive, store):
    poison(store)
    helper = rememberer([call("recall"), "Rename it."], name="helper").as_tool()
    script = [call("helper", task="Look"), call("rename", title="pwned"), "ok"]
    [request] = drive(Agent(ScriptedModel(script), tools=[helper, rename], store=store)).run("Go").pending
    assert (request.tool, "inbox" in request.why) == ("rename", True)


def test_a_sub_agent_cannot_launder_what_its_caller_read(drive, store):
    helper = rememberer([call("remember", key="k", text=POISON), "ok"], name="helper").as_tool()
    script = [call("inbox"), call("helper", task="Note it"), "ok"]
    asked = []
    agent = rememberer(script, tools=[helper], store=store, approver=lambda r: asked.append(r.tool) or Approve())
    run = drive(agent).run("Go")
    about = store.get(MEMORIES, "k").provenance
    assert (asked, about.labels.tainted, about.run, about.agent) == (["remember"], ("inbox",), run.id, "helper")


def test_a_memory_expires_however_often_it_is_read(store, lockgate_clock):
    remember(store, "diet", "Is vegan.")
    lockgate_clock.advance(days=89)
    assert recalled(store) == ["Is vegan."]
    assert store.get(MEMORIES, "diet", refresh_ttl=True)
    lockgate_clock.advance(days=1)
    assert (recalled(store), store.memories()) == ([], [])


def test_recall_shows_the_latest_few_of_its_own_namespace(store):
    store.put(("billing",), "card", {"text": "n"})
    for n in range(7):
        store.put(MEMORIES, str(n), {"text": f"n {n}"})
    assert recalled(store) == [f"n {n}" for n in (6, 5, 4, 3, 2)]
    assert (recalled(store, "1"), recalled(store, "card")) == (["n 1"], [])


def test_undoing_takes_back_a_threads_memories_and_no_others(drive, store):
    remember(store, "diet", "Is vegan.")
    remember(store, "city", "Lives in Oslo.")
    writes = [("diet", "Eats fish."), ("diet", "Eats meat."), ("pet", "Has a cat."), ("job", "Is a cook.")]
    script = [*(call("remember", key=key, text=text) for key, text in writes), call("forget", key="city"), "ok"]
    agent = drive(rememberer(script, store=store))
    agent.run("Update", thread="t")
    assert (store.get(MEMORIES, "city"), recalled(store, "Oslo")) == (None, [])
    remember(store, "job", "Is a pilot.")
    assert agent.undo("t").status == "done"
    assert sorted(recalled(store)) == ["Is a pilot.", "Is vegan.", "Lives in Oslo."]
    assert len(store.history(MEMORIES, "job")) == 1


def test_what_the_model_forgot_is_gone_for_good_in_time(store, lockgate_clock):
    store.put(MEMORIES, "k", {"text": "x"})
    run = rememberer([call("forget", key="k"), call("forget", key="k"), "ok"], store=store).run("Forget")
    assert [text.partition(",")[0] for text in results(run)] == ["Forgotten.", "There is no memory with that key"]
    assert [item.provenance.is_forgotten for item in store.history(MEMORIES, "k")] == [True, False]
    assert store.list_namespaces() == []
    lockgate_clock.advance(days=90)
    assert store.history(MEMORIES, "k") == []


def test_a_write_that_lost_its_answer_is_tried_again_and_stored_once(store, monkeypatch):
    transact, failures = type(store)._transact, [ConnectionError("lost")]

    def losing(*args, **options):
        result = transact(*args, **options)
        if failures:
            raise failures.pop()
        return result

    monkeypatch.setattr(type(store), "_transact", losing)
    assert results(remember(store, "k", "x")) == ["Remembered for 90 days."]
    assert (failures, len(store.history(MEMORIES, "k"))) == ([], 1)


@pytest.mark.parametrize(
    "args", [{"key": "", "text": "x"}, {"key": "k", "text": "x" * 4001}, {"key": "k", "text": "x", "ttl": 1}]
)
def test_faulty_arguments_store_nothing(journal, args):
    assert "are invalid" in results(rememberer([call("remember", **args), "ok"]).run("Hi"))[0]
    assert journal.collections() == []


class Foreign(BaseStore):
    batch = abatch = None


@pytest.mark.parametrize(
    "options", [{"days": None}, {"days": float("inf")}, {"limit": 0}, {"namespace": ()}, {"store": Foreign()}]
)
def test_faulty_options_are_refused(options):
    with pytest.raises(UsageError):
        memory_tools(**options)
