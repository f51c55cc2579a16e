"""Exports a flow as a Python module: its components, and then a function that calls them in order."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator

from lockgate.flows import components
from lockgate.flows.checks import check_shape
from lockgate.flows.compiler.order import Block
from lockgate.flows.component import Component
from lockgate.flows.components import Loop, Note, Placeholder
from lockgate.flows.errors import InvalidFlow, Problem, refuse
from lockgate.flows.export.calls import Calls
from lockgate.flows.export.syntax import (
    INDENT,
    WIDTH,
    Brackets,
    Names,
    Source,
    around,
    call,
    comment,
    docstring,
    is_long,
    literal,
    long_text,
    quoted,
    written,
)
from lockgate.flows.format import Flow, Node
from lockgate.flows.host import FlowHost
from lockgate.flows.leaks import without_secrets
from lockgate.flows.wiring import Wiring

_HOW_TO_RUN = 'Run it with `python FILE.py "message"`, or `lockgate run FILE.py:flow "message"`.'
_LOOKALIKES = "# ruff: noqa: RUF001, RUF002, RUF003, RUF100"
_MAIN = """\
if __name__ == "__main__":
    sys.argv[1:1] = ["flows", "run", f"{__file__}:flow"]
    runpy.run_module("lockgate", run_name="__main__")"""


def to_python(flow: Flow, *, host: FlowHost | None = None) -> str:
    """The source of a module whose `flow` does what this one does. Nothing runs, and no credential is written.

    A placeholder becomes a function that raises. Any other error in the flow's shape raises `InvalidFlow`.
    """
    host = host or FlowHost()
    wiring = Wiring(without_secrets(flow, catalog=host.catalog)[0], host)
    stubs = {id: part for id, part in wiring.parts.items() if isinstance(part.component, Placeholder)}
    wiring.active |= {id: part for id, part in stubs.items() if part.sources}
    order, problems = check_shape(wiring)
    faults = {Problem(id, part.component.fault() or "") for id, part in stubs.items()}
    refuse(wiring.flow.name, [problem for problem in problems if problem not in faults])
    return _Module(wiring).source(order)


class _Module:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring, self._names = wiring, Names("runpy", "sys", "program", "flow", "host_for", "Limits")
        self._imports = {"lockgate.flows": ["host_for", "program"]}
        self._classes: dict[type, str] = {}
        self._variables: dict[str, str] = {}
        self._typed: dict[str, dict[str, Source]] = {}
        self._constants: list[str] = []

    def source(self, order: Block) -> str:
        flow = self._wiring.flow
        notes = [part.component.text for part in self._wiring.parts.values() if isinstance(part.component, Note)]
        declared, stubs = list[str](), list[str]()
        for node in flow.nodes:
            component = self._wiring.parts[node.id].component
            if not isinstance(component, Note):
                self._name(node.id, component)
            if isinstance(component, Placeholder):
                stubs.append("\n".join(self._stub(node, component)))
            elif not isinstance(component, Note | Loop):
                declared += self._declaration(node, component)
        function = self._function(order)
        notes = ["\n".join(comment(note)) for note in notes if note.strip()]
        top = "\n\n".join(filter(None, [*notes, *self._constants, "\n".join(declared)]))
        body = "\n\n\n".join(filter(None, [top, *stubs, function, _MAIN]))
        heading = docstring([flow.name, flow.description, _HOW_TO_RUN])
        heading += "" if (heading + body).isascii() else f"\n{_LOOKALIKES}"
        gap = "\n\n" if top else "\n\n\n"
        return f"{heading}\n\n" + "\n".join(self._import_lines()) + f"{gap}{body}\n"

    def _name(self, id: str, component: Component) -> None:
        """Choose a node's variable, and write what is typed into its inputs."""
        self._variables[id] = self._names.variable(id, *[] if self._names.is_free(id) else ["node"])
        part = self._wiring.parts[id]
        is_used = id in self._wiring.active
        self._typed[id] = {name: self._value(id, name, value) for name, value in part.typed.items() if is_used}

    def _value(self, id: str, field: str, value: object) -> Source:
        if not is_long(value):
            return literal(value)
        name = self._names.constant(id, field)
        self._constants.append(f"{name} = {long_text(str(value))}")
        return name

    def _declaration(self, node: Node, component: Component) -> Iterator[str]:
        cls = component.__class__
        settings = {name: value for name, value in node.values.items() if name in cls.model_fields}
        named = {name: self._value(node.id, name, value) for name, value in settings.items()}
        yield from comment(node.title if node.title.casefold() != node.id.casefold() else "")
        if node.id not in self._wiring.active:
            typed = self._wiring.parts[node.id].typed
            inputs = f" Its inputs: {json.dumps(typed, ensure_ascii=False)}" if typed else ""
            yield from comment(f"Nothing was connected to it.{inputs}")
        yield written(around(f"{self._variables[node.id]} = ", call(self._class(cls), quoted(node.id), named=named)))

    def _stub(self, node: Node, stub: Placeholder) -> Iterator[str]:
        original = stub.original or "an imported node"
        settings = json.dumps(stub.settings, indent=2, ensure_ascii=False)
        paragraphs = [
            f"{node.title or node.id} stands for {original}. {stub.reason}",
            stub.outputs and f"Return a dict with: {', '.join(stub.outputs)}.",
            stub.settings and f"Its settings were: {settings}",
            stub.source and f"Its source was:\n\n{stub.source}",
        ]
        yield from comment("\n\n".join(str(paragraph) for paragraph in paragraphs if paragraph))
        yield f"def {self._variables[node.id]}(**inputs):"
        said = f"{node.id} is a placeholder. Write its code."
        yield written(call("raise NotImplementedError", quoted(said)), INDENT)

    def _function(self, order: Block) -> str:
        flow = self._wiring.flow
        options: dict[str, Source] = {"name": quoted(flow.name), "host": "host_for(__file__)"}
        if flow.limits:
            self._imports["lockgate"] = ["Limits"]
            options["limits"] = call("Limits", named={name: literal(value) for name, value in flow.limits.items()})
        calls = Calls(self._wiring, self._names, self._variables, self._typed, lambda: self._class(Loop))
        lines = calls.lines(order) or [f"{INDENT}pass"]
        return "\n".join([written(call("@program.flow", named=options)), "def flow() -> None:", *lines])

    def _class(self, cls: type[Component]) -> str:
        """Import a component's class, and give its name."""
        if cls not in self._classes:
            own = cls.__name__
            is_shipped = own in components.__all__ and getattr(components, own) is cls
            module = components.__name__ if is_shipped else cls.__module__
            if module == "__main__" or getattr(sys.modules.get(module), own, None) is not cls:
                raise InvalidFlow(f"The component {cls.type!r} cannot be imported. Define it at the top of a module.")
            name = self._classes[cls] = self._names.exactly(own)
            self._imports.setdefault(module, []).append(own if name == own else f"{own} as {name}")
        return self._classes[cls]

    def _import_lines(self) -> Iterator[str]:
        """The standard library's, Lockgate's and then other packages', each in the order of isort."""
        own = [module for module in self._imports if module.partition(".")[0] == "lockgate"]
        yield from ("import runpy", "import sys", "", *self._from(own))
        if others := self._imports.keys() - own:
            yield from ("", *self._from(others))

    def _from(self, modules: Iterable[str]) -> Iterator[str]:
        for module in sorted(modules, key=str.lower):
            names = sorted(self._imports[module], key=lambda name: (not name.split()[0].isupper(), name.lower()))
            yield from (f"from {module} import {name}" for name in names if " " in name)
            if plain := [name for name in names if " " not in name]:
                line = f"from {module} import {', '.join(plain)}"
                yield line if len(line) <= WIDTH else written(Brackets(f"from {module} import (", plain, ")"))
