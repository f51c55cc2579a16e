import pytest

from lockgate import Agent, UsageError, tool
from lockgate.memory import Forgotten
from lockgate.testing import ScriptedModel, call

from support.memories import MEMORIES, OBEYING, poison, remember, rememberer


def texts(store, key):
    return [item.value.get("text") for item in store.history(MEMORIES, key)]


def test_each_version_says_who_wrote_it(store):
    store.of("ada").put(MEMORIES, "k", {"text": "a"})
    store.of("ada", author="user").put(MEMORIES, "k", {"text": "b"})
    run = remember(store, "k", "c", user="ada")
    about = [item.provenance for item in store.of("ada").history(MEMORIES, "k")]
    assert [(one.version, one.author, one.run) for one in about] == [
        (3, "model", run.id),
        (2, "user", None),
        (1, "application", None),
    ]


def test_forgetting_a_run_takes_in_its_sub_agents_and_restores_what_it_changed(store):
    for key in ("overwritten", "hidden", "untouched"):
        store.put(MEMORIES, key, {"text": "before"})
    helper = rememberer([call("remember", key="added", text="bad"), "ok"], name="helper").as_tool()
    writes = [call("remember", key=key, text="bad") for key in ("overwritten", "later")]
    script = [writes, call("forget", key="hidden"), call("helper", task="Note"), "ok"]
    run = rememberer(script, tools=[helper], store=store).run("Go")
    remember(store, "later", "good")
    assert sorted(item.key for item in store.memories(run=run.id)) == ["added", "hidden", "later", "overwritten"]

    assert store.forget_from(run=run.id) == Forgotten(
        removed=[(MEMORIES, "added")],
        restored=[(MEMORIES, "overwritten"), (MEMORIES, "hidden")],
        trimmed=[(MEMORIES, "later")],
    )
    assert {item.key: texts(store, item.key) for item in store.search(MEMORIES)} == {
        **{key: ["before"] for key in ("overwritten", "hidden", "untouched")},
        "later": ["good"],
    }


def test_a_restored_version_has_its_own_labels_and_words(new_store):
    store = new_store(keywords=True)
    remember(store, "rule", "Be brief.")
    run = poison(store)
    assert store.search(MEMORIES, query="brief") == []
    store.forget_from(run=run.id)
    assert [len(store.search(MEMORIES, query=word)) for word in ("brief", "pwned")] == [1, 0]
    assert rememberer(OBEYING, store=store).run("Go on").status == "done"


def test_a_run_cannot_push_out_the_version_before_it(store):
    remember(store, "k", "good")
    run = rememberer([*(call("remember", key="k", text=str(n)) for n in range(15)), "ok"], store=store).run("Go")
    assert len(texts(store, "k")) == 11
    store.forget_from(run=run.id)
    assert texts(store, "k") == ["good"]


def test_forgetting_a_thread_takes_in_all_its_runs(store):
    remember(store, "other", "x")
    script = [call("remember", key="a", text="x"), "ok", call("remember", key="b", text="x"), "ok"]
    for _ in range(2):
        rememberer(script, store=store).run("Go", thread="t")
    assert store.forget_from(thread="t").removed == [(MEMORIES, "a"), (MEMORIES, "b")]


@pytest.mark.parametrize("which", [{}, {"run": ""}, {"run": "", "thread": "t"}, {"run": 1}])
def test_forgetting_no_run_in_particular_is_refused(store, which):
    with pytest.raises(UsageError, match="whose writes"):
        store.forget_from(**which)


def test_rolling_back_removes_the_later_versions(store):
    for text in "abcd":
        store.put(MEMORIES, "k", {"text": text})
    assert store.rollback(MEMORIES, "k").value == {"text": "c"}
    with pytest.raises(UsageError, match="It has 1, 2"):
        store.rollback(MEMORIES, "k", to=4)
    store.rollback(MEMORIES, "k", to=1)
    assert texts(store, "k") == ["a"]
    with pytest.raises(UsageError, match="no earlier version"):
        store.rollback(MEMORIES, "k")


def test_old_versions_go_in_time_and_with_the_item(store, lockgate_clock):
    store.put(MEMORIES, "k", {"text": "brief"}, ttl=1)
    for text in ("old", "new"):
        store.put(MEMORIES, "k", {"text": text})
    lockgate_clock.advance(days=89)
    assert texts(store, "k") == ["new", "old"]
    lockgate_clock.advance(days=1)
    assert texts(store, "k") == ["new"]
    store.delete(MEMORIES, "k")
    assert texts(store, "k") == []


def test_clearing_one_user_leaves_the_others(store):
    for user in ("ada", "bob"):
        store.of(user).put(MEMORIES, "k", {"text": user})
    store.of("ada").clear()
    assert [texts(store.of(user), "k") for user in ("ada", "bob")] == [[], ["bob"]]
    store.of("ada").put(MEMORIES, "k", {"text": "anew"})
    assert texts(store.of("ada"), "k") == ["anew"]


def test_a_run_is_tainted_by_history_and_cannot_remove_it(store):
    poison(store)
    remember(store, "rule", "Be brief.")

    @tool(effect="read", trusted=True)
    def look() -> None:
        """Look back."""
        store.history(MEMORIES, "rule")
        with pytest.raises(UsageError, match="outside the run"):
            store.forget(MEMORIES, "rule")

    agent = Agent(ScriptedModel([call("look"), "ok"]), tools=[look])
    agent.run("Go", thread="t")
    assert (agent.journal.export("t")["labels"]["tainted"], len(texts(store, "rule"))) == (["inbox"], 2)
