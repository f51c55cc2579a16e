import random

import langgraph.store.base as their_ops
import langgraph.store.memory
import pytest

import lockgate.core.store as our_ops
from lockgate.memory import InMemoryStore
from lockgate.memory.paths import texts_at

PARTS = ["a", "ab", "b"]
INDEXES = {"k0": None, "k1": False, "k2": ["tags[*]", "meta.kind"], "k3": ["meta"]}


def embed(texts):
    return [[random.Random(f"{axis}{text}").uniform(-1, 1) for axis in range(4)] for text in texts]


def path(rng, least, most, parts=PARTS):
    return tuple(rng.choices(parts, k=rng.randint(least, most)))


def value(rng):
    meta = {"kind": f"kind{rng.randrange(2)}", "rank": rng.randrange(3)}
    tags = rng.sample("xyz", 2)
    return {"n": rng.randrange(5), "text": str(rng.random()), "tags": tags, "meta": meta} | rng.choice([{}, {"o": 1}])


def some_filter(rng):
    compare = {name: rng.choice([1, 2.5, "3"]) for name in rng.sample(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"], 2)}
    clauses = [
        ("n", rng.choice([rng.randrange(5), compare])),
        ("meta", rng.choice([{"kind": "kind0"}, {"rank": compare}, {}, {"$eq": {"kind": "kind1", "rank": 1}}])),
        ("tags", rng.choice([["x", "y"], ("y", {"$ne": "x"}), ["x"], "x"])),
        ("o", rng.choice([None, 1, {"$ne": 1}, {"deep": None}])),
    ]
    return dict(rng.sample(clauses, rng.randint(0, 2)))


def some_call(rng, namespaces):
    namespace, key = rng.choice(namespaces), rng.choice(list(INDEXES))
    page = {"limit": rng.randint(1, 8), "offset": rng.randint(0, 3)}
    ends = {end: path(rng, 0, 2, [*PARTS, "*"]) or None for end in ("prefix", "suffix")}
    put = ("put", (namespace, key, value(rng), INDEXES[key]), {})
    return rng.choice(
        [
            put,
            put,
            ("get", (namespace, key), {}),
            ("delete", (namespace, key), {}),
            ("search", (path(rng, 0, 2),), {"filter": some_filter(rng), **page}),
            ("search", (path(rng, 0, 1),), {"filter": some_filter(rng), "query": key, "limit": page["limit"]}),
            ("list_namespaces", (), {**ends, **page, "max_depth": rng.choice([None, 1, 2])}),
        ]
    )


def plain(result):
    if isinstance(result, list):
        return [plain(part) for part in result]
    if not hasattr(result, "dict"):
        return result
    return {k: round(v, 9) if isinstance(v, float) else v for k, v in result.dict().items() if not k.endswith("_at")}


@pytest.mark.parametrize("seed", range(9))
def test_random_operations_give_langgraphs_results(drive, seed):
    rng = random.Random(seed)
    index = {"embed": embed, "dims": 4, "fields": ["text"]} if seed % 3 else None
    ours, theirs = drive(InMemoryStore(index=index)), langgraph.store.memory.InMemoryStore(index=index)
    namespaces = [path(rng, 1, 3) for _ in range(8)]
    # LangGraph goes on listing a namespace that has been emptied, so each keeps one item.
    calls = [("put", (namespace, "anchor", value(rng)), {}) for namespace in namespaces]
    for name, args, options in calls + [some_call(rng, namespaces) for _ in range(120)]:
        got, expected = (plain(getattr(store, name)(*args, **options)) for store in (ours, theirs))
        assert got == expected, (name, args, options)


def test_a_batch_reads_before_it_writes_as_langgraphs_does(new_store):
    def results(store, ops):
        store.put(("a",), "k", {"n": 0})
        reads = [
            ops.GetOp(("a",), "k"),
            ops.SearchOp(()),
            ops.ListNamespacesOp((ops.MatchCondition("suffix", ("a",)),)),
        ]
        writes = [ops.PutOp(("a",), "k", None), ops.PutOp(("a",), "k", {"n": 2})]
        return plain([store.batch(writes + reads), store.batch(reads)])

    assert results(new_store(), our_ops) == results(langgraph.store.memory.InMemoryStore(), their_ops)


@pytest.mark.parametrize(
    "path", ["$", "*", "t", "b", "z", "no", "d", "d.*", "l", "l.c", "l[*].c", "l[-1].c", "l[2]", "l[*].{c}", "{t,d.a}"]
)
def test_a_field_path_reaches_the_texts_that_it_does_in_langgraph(path):
    value = {"t": "é", "b": True, "z": None, "l": [{"c": "x"}, {"c": "y"}], "d": {"b": 1, "a": "q"}}
    assert texts_at(value, path) == their_ops.get_text_at_path(value, path)


@pytest.mark.parametrize("seed", range(3))
def test_stores_that_take_turns_give_the_results_of_one_in_memory(shared_store, seed):
    rng, model, stores = random.Random(seed), InMemoryStore(), [shared_store(), shared_store()]
    namespaces = [path(rng, 1, 2) for _ in range(4)]
    for name, args, options in [some_call(rng, namespaces) for _ in range(200)]:
        store = rng.choice(stores) if rng.random() < 0.9 else shared_store()
        assert plain(getattr(store, name)(*args, **options)) == plain(getattr(model, name)(*args, **options))
