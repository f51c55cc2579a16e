"""Random graphs, played on LangGraph and under each driver in turn, give the same results, streams and history."""

import os
import random
from collections import Counter
from types import SimpleNamespace

import pytest
from langgraph import errors, graph, types
from langgraph.checkpoint.memory import InMemorySaver

import lockgate

from support.drivers import DRIVERS
from support.random_graphs import build, play, random_thread

SEEDS = range(int(os.environ.get("LOCKGATE_GRAPH_SEEDS", 30)))
LANGGRAPH = SimpleNamespace(**vars(errors) | vars(types) | vars(graph))


def played(lib, checkpointer, seed, drive=DRIVERS["sync"]):
    spec, durability = random_thread(random.Random(seed))
    return list(play(lib, drive(build(lib, spec, checkpointer)), spec, durability, seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_thread_goes_as_on_langgraph(seed):
    expected = played(LANGGRAPH, InMemorySaver(), seed)
    with lockgate.Journal("memory://") as journal:
        drive = DRIVERS["async" if seed % 2 else "sync"]
        for ours, theirs in zip(played(lockgate, journal, seed, drive), expected, strict=True):
            assert ours == theirs


def test_the_seeds_make_every_kind_of_move():
    wanted = Counter(dict.fromkeys(["input", "answer", "answers", "continue", "fork", "update", "history"], 5))
    for seed in SEEDS:
        with lockgate.Journal("memory://") as journal:
            wanted -= Counter(move.split()[-1] for move, seen in played(lockgate, journal, seed) if seen)
        if not wanted:
            break
    assert not wanted
