"""Writes a flow's nodes as calls, in the order of the engine's steps, each under the tests by which it would run.

The engine skips a node if one of its connected inputs gets nothing. So each value is known here with the tests under
which there is one, and a call is made under those of all its inputs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import NoneType
from typing import Any, NamedTuple, get_args, get_type_hints

from lockgate.flows import values
from lockgate.flows.compiler.order import Block
from lockgate.flows.component import Action, Component
from lockgate.flows.components import Convert, HumanInput, IfElse, Loop, Placeholder
from lockgate.flows.components.logic import DONE, ITEM, RETURN
from lockgate.flows.export.branches import MOST_NESTED, Statement, Suite, Test, Tests
from lockgate.flows.export.syntax import INDENT, Brackets, Names, Source, around, call, quoted
from lockgate.flows.format import Edge
from lockgate.flows.wiring import Wiring
from lockgate.gate.decision import is_action


class _Value(NamedTuple):
    """An expression that can be worked out under the tests `defined`. It is not None under those and `filled`."""

    expression: str
    defined: Tests
    filled: Tests = ()

    @property
    def present(self) -> Tests:
        return self.defined + self.filled


class Calls:
    """The body of a flow's function.

    Args:
        variables: By node: what its component is called in the module.
        typed: By node and input: the source of what is typed into it.
        loop: Imports `Loop`, and gives its name.
    """

    def __init__(
        self,
        wiring: Wiring,
        names: Names,
        variables: Mapping[str, str],
        typed: Mapping[str, Mapping[str, Source]],
        loop: Callable[[], str],
    ) -> None:
        self._parts, self._names, self._variables, self._typed, self._loop = wiring.parts, names, variables, typed, loop
        self._values: dict[str, _Value] = {}
        self._needed: set[str] = set()
        self._read: dict[str, dict[str, None]] = {}
        for edge in wiring.flow.edges:
            self._read.setdefault(edge.source, {})[edge.output] = None

    def lines(self, order: Block) -> list[str]:
        """The source of the flow that has this order."""
        self._add_block(order, suite := Suite())
        return list(suite.lines(INDENT, self._needed))

    def _add_block(self, block: Block, suite: Suite) -> None:
        steps = _steps(block, self._is_loop)[0]
        for id in sorted(block.after, key=lambda id: (steps[id], _rank(self._parts[id].component), id)):
            if self._is_loop(id):
                self._add_loop(id, block.bodies.get(id), suite)
            else:
                self._add_call(id, suite)

    def _is_loop(self, id: str) -> bool:
        return isinstance(self._parts[id].component, Loop)

    def _add_call(self, id: str, suite: Suite) -> None:
        component, read = self._parts[id].component, list(self._read.get(id, ()))
        inputs, tests = self._inputs(id, suite)
        made = call(self._variables[id], named=inputs)
        read = [name for name in read if component.ports.outputs[name].kind not in values.OFFERED]
        if not read:
            return suite.add(Statement(made), tests)
        has_many = component.signature().many_outputs or isinstance(component, Placeholder)
        may_be_none, ways = _may_give_none(component), _ways(component)
        if not has_many or (len(read) == 1 and not may_be_none):
            name = self._names.variable(id, read[0])
            made = around(f"{name} = ", made, _access(component, read[0]) if has_many else "")
            is_optional = _is_optional(component, read[0]) if has_many else may_be_none
            self._values[f"{id}.{read[0]}"] = _Value(name, tests, (_not_none(name),) * is_optional)
            return suite.add(Statement(made, name), tests)
        name = self._names.variable(id, "result")
        for output in read:
            expression = name + _access(component, output)
            test = _not_none(expression)
            test = test._replace(among=id, ways=len(ways), place=ways[output]) if output in ways else test
            filled = (test,) * _is_optional(component, output)
            self._values[f"{id}.{output}"] = _Value(expression, tests + (_not_none(name),) * may_be_none, filled)
        return suite.add(Statement(around(f"{name} = ", made), name), tests)

    def _add_loop(self, id: str, body: Block | None, suite: Suite) -> None:
        inputs, tests = self._inputs(id, suite, only=["items"])
        results = self._parts[id].sources.get(RETURN, ())
        item, done = self._names.variable(id, ITEM), self._names.variable(id, DONE)
        self._values |= {f"{id}.{ITEM}": _Value(item, tests), f"{id}.{DONE}": _Value(done, tests)}
        if results or DONE in self._read.get(id, ()):
            suite.add(Statement(f"{done} = []", done), tests)
        if body is None and not results:
            return
        inner = Suite(tests)
        suite.add(Statement(around(f"for {item} in ", call("program.rows", inputs["items"]), ":"), body=inner), tests)
        self._add_block(body or Block(), inner)
        if results:
            kept = [self._reachable(self._values[edge.start], tests, inner) for edge in results]
            inner.add(Statement(Brackets(f"{done} += {self._loop()}.rows([", kept, "])")), tests)

    def _inputs(
        self, id: str, suite: Suite, *, is_offer: bool = False, only: Sequence[str] | None = None
    ) -> tuple[dict[str, Source], Tests]:
        """A node's arguments, and the tests under which it has them. `only` limits those that are connected."""
        part, tests = self._parts[id], suite.given
        inputs: dict[str, Source] = dict(self._typed[id])
        ports = part.component.ports.inputs
        connected = {name: edges for name, edges in part.sources.items() if only is None or name in only}
        for name, edges in connected.items():
            if ports[name].kind in values.OFFERED:
                inputs[name], more = self._offers(edges, ports[name].kind, suite, is_nested=is_offer)
            else:
                parts, more = self._merged([self._values[edge.start] for edge in edges], suite)
                opening = f"program.merged({quoted(ports[name].kind)}, " if is_offer else "("
                inputs[name] = parts[0] if len(parts) == 1 else Brackets(opening, parts, ")")
            tests = _all_of(tests, more)
        return {name: inputs[name] for name in ports if name in inputs}, tests

    def _merged(self, given: list[_Value], suite: Suite) -> tuple[list[str], Tests]:
        """The expressions for all that reaches one input, and the tests under which one of them has a value."""
        given = [self._apart(value, suite) if len(value.present) > 2 * MOST_NESTED else value for value in given]
        shared = tuple(test for test in given[0].present if all(test in value.present for value in given))
        known = _all_of(suite.given, shared)
        expressions = [self._reachable(value, known, suite) for value in given]
        if _is_certain([{test for test in value.present if test not in known} for value in given]):
            return expressions, shared
        return expressions, (*shared, Test(tuple(_not_none(each).any_of[0] for each in expressions)))

    def _offers(self, edges: list[Edge], kind: str, suite: Suite, is_nested: bool) -> tuple[Source, Tests]:
        """A model or embeddings with their tests, or a list of those tools that have their inputs."""
        offers = [self._offer(edge.source, suite, is_nested) for edge in edges]
        if kind != "tools":
            return offers[0]
        tools = []
        for offer, tests in offers:
            test = " and ".join(f"({' or '.join(t.any_of)})" if t.any_of[1:] else t.any_of[0] for t in tests)
            tools.append(Brackets("*([", [offer], f"] if {test} else [])") if tests else offer)
        return Brackets("[", tools, "]"), ()

    def _offer(self, id: str, suite: Suite, is_nested: bool) -> tuple[Source, Tests]:
        part, name = self._parts[id], self._variables[id]
        offered = [input for input, port in part.component.ports.inputs.items() if port.kind in values.OFFERED]
        inputs, tests = self._inputs(id, suite, is_offer=True, only=None if part.is_tool else offered)
        tests = tuple(test for test in tests if test not in suite.given)
        if isinstance(part.component, Placeholder):
            return call(name, named=inputs), tests
        return call(f"{name}.given", named=inputs) if inputs or is_nested else name, tests

    def _reachable(self, value: _Value, known: Tests, suite: Suite) -> str:
        """An expression for a value that can be worked out under the tests that are `known`."""
        return value.expression if set(value.defined) <= set(known) else self._apart(value, suite).expression

    def _apart(self, value: _Value, suite: Suite) -> _Value:
        """A value in a variable that is None if its branch was not taken."""
        name = value.expression
        if not name.isidentifier():
            name = self._names.variable(name.replace("_result", "").replace(".get(", " "))
            suite.add(Statement(f"{name} = {value.expression}", name), value.defined)
        self._needed.add(name)
        return _Value(name, (), (_not_none(name),))


def _steps(block: Block, is_loop: Callable[[str], bool]) -> tuple[dict[str, int], int]:
    """The step in which each node of a block starts, and how many the block takes, if each loop has one item."""
    starts: dict[str, int] = {}
    ends: dict[str, int] = {}
    for id, after in block.after.items():
        starts[id] = max((ends[other] for other in after), default=0)
        ends[id] = starts[id] + (3 + _steps(block.bodies.get(id, Block()), is_loop)[1] if is_loop(id) else 1)
    return starts, max(ends.values(), default=0)


def _rank(component: Component) -> int:
    """Within a step, what is decided on the thread's labels goes before what may add to them."""
    if component.category == "output":
        return 0
    if isinstance(component, Loop):
        return 3
    return 1 if any(is_action(tool.effect) for tool in component.tools) else 2


def _may_give_none(component: Component) -> bool:
    """A dry run gives None for an action's call, whatever its annotation says."""
    if isinstance(component, Placeholder):
        return False
    is_skipped = isinstance(component, Action) and component.tools[0].effect != "read"
    return is_skipped or _allows_none(get_type_hints(component.run)["return"])


def _is_optional(component: Component, output: str) -> bool:
    """Whether one of several outputs can be silent."""
    if isinstance(component, Convert | Placeholder) or (isinstance(component, HumanInput) and output == "answer"):
        return False
    if output not in component.signature().ports.outputs:
        return True
    return _allows_none(get_type_hints(get_type_hints(component.run)["return"])[output])


def _allows_none(hint: Any) -> bool:
    return hint is Any or NoneType in get_args(hint)


def _access(component: Component, output: str) -> str:
    if output in component.signature().ports.outputs:
        return f".{output}"
    return f".get({quoted(output)})" if _is_optional(component, output) else f"[{quoted(output)}]"


def _ways(component: Component) -> dict[str, int]:
    """The outputs of which exactly one has a value, each with its place."""
    if isinstance(component, HumanInput):
        return {choice: place for place, choice in enumerate(component.choices)}
    return {"true": 0, "false": 1} if isinstance(component, IfElse) else {}


def _is_certain(cases: list[set[Test]]) -> bool:
    """Whether one of these sets of tests must hold, since they go down all the ways of a branch."""
    for _ in range(MOST_NESTED):
        groups: dict[tuple[str, frozenset[Test]], set[Test]] = {}
        for case in cases:
            for test in (test for test in case if test.among):
                groups.setdefault((test.among, frozenset(case - {test})), set()).add(test)
        cases = cases + [set(rest) for (_, rest), tests in groups.items() if len(tests) == next(iter(tests)).ways]
    return not all(cases)


def _not_none(expression: str) -> Test:
    return Test((f"{expression} is not None",))


def _all_of(*tests: Iterable[Test]) -> Tests:
    return tuple(dict.fromkeys(test for some in tests for test in some))
