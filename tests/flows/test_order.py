"""Random flows either fail the check, or run as a naive evaluator says."""

import random
from collections import Counter
from itertools import pairwise
from typing import Any

from lockgate.flows import Component, check, compile_flow

from support.flows import echo, flow_of, host_of

ITEMS = [{"text": "1"}, {"text": "2"}]
INPUTS = {"join": ["a", "b"], "if_else": ["input"], "loop": ["result"]}
OUTPUTS = {"join": ["text"], "if_else": ["true", "false"], "loop": ["item", "item", "done"]}
VALUES = {"join": {}, "if_else": {"input": "1", "test": "contains", "compare": "1"}, "loop": {"items": ITEMS}}
runs = []


def plain(value):
    if isinstance(value, list):
        return "+".join(map(plain, value))
    return value["text"] if isinstance(value, dict) else value


class Join(Component):
    type = "join"

    def run(self, a: Any = "", b: Any = "") -> str:
        runs.append(said := f"{self.id}({plain(a)},{plain(b)})")
        return said


def random_flow(pick):
    """Node by node, each input has at most one edge. Most come from earlier nodes, and some from anywhere."""
    kinds = {f"n{n}": pick.choice(["join"] * 4 + ["if_else", "loop"]) for n in range(pick.randint(2, 7))}
    ids, edges = list(kinds), {}
    for place, (id, kind) in enumerate(kinds.items()):
        for input in INPUTS[kind]:
            sources = ids[place + 1 :] if kind == "loop" else ids if pick.random() < 0.05 else ids[:place]
            if sources and pick.random() < 0.75:
                source = pick.choice(sources)
                output = pick.choice(OUTPUTS[kinds[source]])
                if kind != "if_else" or kinds[source] == "join":
                    edges[id, input] = source, output
    for loop, body in pairwise(ids):  # Chance alone would seldom close a loop, or put one in another.
        if kinds[loop] == "loop" and kinds[body] != "if_else" and pick.random() < 0.8:
            input, output = ("a", "text") if kinds[body] == "join" else ("items", "done")
            edges[body, input], edges[loop, "result"] = (loop, "item"), (body, output)
    return kinds, edges


class Naive:
    """Works out a value by asking for those that it needs, given the item that each loop is at."""

    def __init__(self, kinds, edges):
        self.kinds, self.edges = kinds, edges

    def loops_of(self, id):
        found = set()
        for (target, input), (source, output) in self.edges.items():
            if target == id and input != "result":
                found |= self.loops_of(source) | ({source} if output == "item" else set())
        return found

    def passes(self, loop, at):
        items = [self.value(*self.edges[loop, "items"], at)] if (loop, "items") in self.edges else ITEMS
        return [at | {loop: item} for item in items]

    def value(self, id, output, at):
        if output == "item":
            return at[id]
        if output == "done":
            back = self.edges.get((id, "result"))
            results = [self.value(*back, each) for each in self.passes(id, at) if back]
            return [result for result in results if result not in (None, [])]
        given = {i: self.value(*self.edges[id, i], at) for i in INPUTS[self.kinds[id]] if (id, i) in self.edges}
        if None in given.values():
            return None
        if output == "text":
            return f"{id}({plain(given.get('a', ''))},{plain(given.get('b', ''))})"
        input = given.get("input", "1")
        return input if ("1" in input) == (output == "true") else None

    def runs(self):
        for id in (id for id, kind in self.kinds.items() if kind == "join"):
            if not self.edges or any(id in (target, source) for (target, _), (source, _) in self.edges.items()):
                passes = [{}]
                for loop in sorted(self.loops_of(id)):
                    passes = [each for at in passes for each in self.passes(loop, at)]
                yield from filter(None, (self.value(id, "text", at) for at in passes))


def test_a_flow_that_passes_the_check_runs_each_node_once_for_each_pass():
    host, seen = host_of(echo, Join), Counter()
    for seed in range(150):
        kinds, edges = random_flow(random.Random(seed))
        written = ";".join(f"{'.'.join(start)} > {'.'.join(end)}" for end, start in edges.items())
        flow = flow_of(written, **{id: (kind, VALUES[kind]) for id, kind in kinds.items()})
        if errors := [problem for problem in check(flow, host=host) if not problem.is_warning]:
            assert all(problem.node in kinds for problem in errors), seed
            seen["refused"] += 1
            continue
        runs.clear()
        assert compile_flow(flow, host=host).run().status == "done", seed
        assert Counter(runs) == Counter(Naive(kinds, edges).runs()), (seed, written)
        seen["looped" if ".item" in written else "ran"] += 1
    assert min(seen[outcome] for outcome in ("refused", "looped", "ran")) >= 20, seen
