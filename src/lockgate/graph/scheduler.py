"""The rules of a step, with no I/O: what a node's result means, how writes merge, and what runs next.

Every ready node runs against the same state. Their writes then merge in the order of the nodes' names,
followed by those of `Send`s in the order sent.
"""

from __future__ import annotations

import copy
import operator
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from lockgate.core.errors import InvalidRoute, InvalidUpdateError, LockgateWarning, did_you_mean
from lockgate.graph.foreign import refuse_langgraphs
from lockgate.graph.messages import is_removal
from lockgate.graph.plan import Branch, Node, Plan
from lockgate.graph.schema import Channel, items_of
from lockgate.graph.types import END, ROOT, START, Command, Overwrite, ParentCommand, Send, as_overwrite

Writes: TypeAlias = list[tuple[str, Any]]
Target: TypeAlias = str | Send

_LAST_VALUE = Channel()


def interpret(plan: Plan, node: str, result: Any) -> tuple[Writes, list[Target]]:
    """The writes and the `goto`s in what a node returned."""
    is_root = ROOT in plan.channels
    if type(result) is dict and not is_root and result.keys() <= plan.channels.keys():
        return list(result.items()), []
    if result is None:
        return [], []
    if isinstance(result, Command):
        if result.graph is not None:
            if result.graph != Command.PARENT:
                raise InvalidRoute(f"Node {node!r} leads to the graph {result.graph!r}. Write graph=Command.PARENT.")
            raise ParentCommand(Command(update=result.update, goto=result.goto))
        goto = [result.goto] if isinstance(result.goto, str | Send) or callable(result.goto) else result.goto or ()
        if result.update is None or is_root:
            return [] if result.update is None else [(ROOT, result.update)], _reachable(plan, node, goto)
        return _known(plan, node, _command_items(node, result.update)), _reachable(plan, node, goto)
    if isinstance(result, Send):
        return [], _reachable(plan, node, [result])
    if isinstance(result, list | tuple) and any(isinstance(part, Command | Send) for part in result):
        parts = [interpret(plan, node, part) for part in result]
        return [write for writes, _ in parts for write in writes], [target for _, goto in parts for target in goto]
    if is_root:
        refuse_langgraphs(result, only="Command")
        return [(ROOT, result)], []
    refuse_langgraphs(*(result if type(result) is list else [result]))
    if (items := items_of(result)) is None:
        who = "The input is" if node == START else f"Node {node!r} returned"
        raise InvalidUpdateError(f"{who} a {type(result).__name__}. Expected a dict of state keys, or a Command.")
    return _known(plan, node, items), []


def follow(plan: Plan, node: str, branch: Branch, chosen: Any) -> list[Target]:
    """The targets that a conditional edge's return value names."""
    targets = []
    for choice in chosen if isinstance(chosen, list | tuple) else [chosen]:
        if branch.targets is not None and not isinstance(choice, Send):
            if type(choice) is not str:
                refuse_langgraphs(choice)
            if choice not in branch.targets:
                known = [str(key) for key in branch.targets]
                raise InvalidRoute(
                    f"The edge {branch.name} from {node!r} returned {choice!r}, which is not one of its paths: "
                    f"{', '.join(known)}.{did_you_mean(choice, known)}"
                )
            choice = branch.targets[choice]
        targets.append(choice)
    return _reachable(plan, node, targets)


def merge(
    plan: Plan, values: Mapping[str, Any], writes: Iterable[tuple[str, Any]], *, trial: bool = False
) -> dict[str, Any]:
    """The new value of each key that was written. A `trial` shields `values` from reducers that mutate."""
    updated: dict[str, Any] = {}
    overwritten: tuple[str, ...] = ()
    for key, value in writes:
        reducer = plan.channels.get(key, _LAST_VALUE).reducer
        if reducer and type(value) is dict:
            value = as_overwrite(value)
        replaces = type(value) is Overwrite
        if key in overwritten if reducer else key in updated:
            if reducer and not replaces:
                continue
            raise InvalidUpdateError(
                f"State key {key!r} can take only one value in a step, and got several. "
                "Give it a reducer, as in Annotated[list, operator.add], or let one node write it."
            )
        if replaces:
            overwritten += (key,)
            value = value.value
            if plan.channels.get(key, _LAST_VALUE).holds_messages and reducer:
                value = reducer([], value)
        elif reducer and key in updated:
            if reducer is operator.add and key in values and type(updated[key]) is type(value) is list:
                updated[key] += value  # The first write made it anew. A copy for each would cost their square.
                continue
            value = _reduced(reducer, key, updated[key], value)
        elif reducer and key in values:
            value = _reduced(reducer, key, copy.copy(values[key]) if trial else values[key], value)
        updated[key] = value
    return updated


def schedule(plan: Plan, finished: Sequence[tuple[Node, Sequence[Target]]], waiting: set[str]) -> list[Target]:
    """What runs after these nodes: `Send`s in order, then nodes by name. Updates `waiting`.

    `waiting` holds the tokens of joins, and the names of deferred nodes. Those wait for edges, not for `Send`s.
    """
    sends: list[Target] = []
    ready: set[str] = set()
    for node, goto in finished:
        ready.update(node.edges)
        for target in goto:
            if isinstance(target, str):
                ready.add(target)
            else:
                sends.append(target)
        for join in node.joins:
            if (token := join.tokens[node.name]) not in waiting:
                waiting.add(token)
                if join.is_complete(waiting):
                    ready.add(join.target)
    deferred = [name for name in ready if plan.nodes[name].defer]
    if deferred:
        waiting.update(deferred)
        ready.difference_update(deferred)
    if waiting and not ready:
        ready = {name for name in waiting if name in plan.nodes}
        waiting -= ready
    return sends + sorted(ready)


def reopen_joins(started: Iterable[Node], waiting: set[str]) -> None:
    """Take back the tokens of the joins that set these nodes off, so that they can fill again."""
    for node in started:
        for join in node.awaits:
            if join.is_complete(waiting):
                waiting.difference_update(join.tokens.values())


def in_order(targets: Collection[Target]) -> list[Target]:
    """`Send`s in the order given, then each node once, by name."""
    return [*(t for t in targets if isinstance(t, Send)), *sorted({t for t in targets if isinstance(t, str)})]


def new_messages(channel: Channel, written: Any) -> list[Any]:
    """The messages that a write adds to a channel that holds them."""
    assert channel.reducer is not None
    written = as_overwrite(written)
    items = written.value if type(written) is Overwrite else written
    return list(channel.reducer([], [m for m in (items if type(items) is list else [items]) if not is_removal(m)]))


def _reduced(reducer: Callable[[Any, Any], Any], key: str, old: Any, written: Any) -> Any:
    try:
        return reducer(old, written)
    except Exception as error:
        error.add_note(f"The reducer of the state key {key!r} was given a {type(written).__name__}.")
        raise


def _command_items(node: str, update: Any) -> Writes:
    if isinstance(update, list | tuple) and all(isinstance(item, tuple) and len(item) == 2 for item in update):
        return list(update)
    if (items := items_of(update)) is None:
        raise InvalidUpdateError(f"The update in the Command from {node!r} is a {type(update).__name__}. Use a dict.")
    return items


def _known(plan: Plan, node: str, items: Writes) -> Writes:
    for key, _ in items:
        if key not in plan.channels and key not in dict(plan.nodes[START].view.countdowns):
            who = "The input sets" if node == START else f"Node {node!r} wrote"
            _warn(f"{who} {key!r}, which is not in the state, so it is dropped.{did_you_mean(key, plan.channels)}")
    return [item for item in items if item[0] in plan.channels]


def _reachable(plan: Plan, node: str, targets: Iterable[Any]) -> list[Target]:
    found = []
    for target in targets:
        name = target.node if isinstance(target, Send) else target
        if not isinstance(name, str) or name == START or (name == END and name is not target):
            refuse_langgraphs(target)
            raise InvalidRoute(f"Node {node!r} leads to {target!r}. Lead to a node's name, a Send, or END.")
        if name in plan.nodes:
            found.append(target)
        elif name != END:
            _warn(f"Node {node!r} leads to {name!r}, which is not a node.{did_you_mean(name, plan.nodes)}")
    return found


def _warn(message: str) -> None:
    warnings.warn(message, LockgateWarning, stacklevel=2)
