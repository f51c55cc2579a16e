"""`Component`: what a kind of node is. Its fields are its settings, and the annotations of `run` are its ports."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, TypeAlias

from pydantic import BaseModel, ConfigDict, PrivateAttr, StringConstraints

from lockgate.core.errors import UsageError
from lockgate.core.labels import CLEAN, Labels
from lockgate.core.model import Model
from lockgate.flows.ports import Form, Port, Ports, Signature, Tools, form_in, read_signature
from lockgate.gate.decision import Effect
from lockgate.gate.tools import Tool

if TYPE_CHECKING:
    from lockgate.flows.host import FlowHost
    from lockgate.flows.review import Review
    from lockgate.flows.step import Step
    from lockgate.graph.plan import Plan
    from lockgate.models.embedder import Embedder

LongText: TypeAlias = Annotated[str, Form(widget="text")]
"""Text for which an editor offers several lines."""
Code: TypeAlias = Annotated[str, Form(widget="code")]
"""Source code, which no tweak can change."""
Description: TypeAlias = Annotated[str, Form("What an agent is told of it as a tool.", advanced=True)]
Approvers: TypeAlias = Annotated[list[str], Form("Who approves for the user: role:NAME or user:ID.", advanced=True)]
SecretName: TypeAlias = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]{0,64}$"), Form(widget="secret")]
"""The name of a secret in the vault. A flow never holds its value."""


class Component(BaseModel):
    """A kind of node, made as in `Prompt("greeting", template="Hello, {name}")`, where "greeting" is the node's id.

    A plain `run` only computes, and gives the same outputs for the same inputs. An async one reaches the world
    through the methods of its `step`, and awaits nothing else. An output that is None is silent: a node that has
    no other source for an input is skipped.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    type: ClassVar[str]
    """What flow files call it."""
    category: ClassVar[str] = "other"
    """Its heading in the studio's palette."""
    output: ClassVar[str | None] = None
    """The name of its only output. The default is that of its kind."""
    is_tool: ClassVar[bool] = False
    """Whether it can be an agent's tool."""
    stands_alone: ClassVar[bool] = False
    """Whether it has a use with no edge at all.

    :meta private:
    """
    source_labels: ClassVar[Labels] = CLEAN
    """For the analysis of risk: what it can label a thread with, other than by a tool.

    :meta private:
    """
    recalls: ClassVar[bool] = False
    """Whether what it reads brings back the labels that it was stored with, however trusted its tools are.

    :meta private:
    """
    writes_chat: ClassVar[bool] = False
    """Whether it adds to the conversation.

    :meta private:
    """
    run: ClassVar[Callable[..., Any]]
    """The method that does its work. Its parameters are the inputs, and what it returns the outputs."""

    _id: str = PrivateAttr()

    def __init__(self, id: str, /, **settings: Any) -> None:
        super().__init__(**settings)
        self._id = id

    def __call__(self, /, **inputs: Any) -> Any:
        """Run as a part of a flow that is written in Python, and give what `run` does."""
        from lockgate.flows.step import call_here

        return call_here(self, inputs)

    @property
    def id(self) -> str:
        """The id of its node, which also names its tools."""
        return self._id

    @classmethod
    def summary(cls) -> str:
        """The first paragraph of its docstring.

        :meta private:
        """
        return " ".join(inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0].split())

    @classmethod
    def signature(cls) -> Signature:
        """What its `run` declares.

        :meta private:
        """
        return _signature(cls)

    @cached_property
    def ports(self) -> Ports:
        """Its node's inputs and outputs.

        :meta private:
        """
        declared, more = self.signature().ports, self.more_ports()
        outputs = {**declared.outputs, **more.outputs}
        if self.__class__.as_model is not Component.as_model:
            outputs["model"] = Port("model", "model")
        if self.__class__.as_embeddings is not Component.as_embeddings:
            outputs["embeddings"] = Port("embeddings", "embeddings")
        if self.is_tool:
            outputs["tool"] = Port("tool", "tools")
        return Ports({**declared.inputs, **more.inputs}, outputs)

    @cached_property
    def tools(self) -> Tools:
        """The tools through which it acts, made once."""
        return tuple(self.make_tools())

    @property
    def is_repeatable(self) -> bool:
        """Whether running it again costs only time, so that a large output need not be stored.

        :meta private:
        """
        return not self.signature().is_async

    @property
    def is_personal(self) -> bool:
        """Whether it reads what the running user keeps, which no editor's standing grant may then disclose."""
        return False

    def reads_chat(self, as_tool: bool) -> bool:
        """Whether it sees the conversation's earlier messages.

        :meta private:
        """
        return False

    def more_ports(self) -> Ports:
        """The ports that its settings add. `run` takes such inputs by `**name`, and returns such outputs in a dict.

        :meta private:
        """
        return Ports({}, {})

    def hosted(self, host: FlowHost) -> Component:
        """The component as it is in these surroundings, if its tools depend on them.

        :meta private:
        """
        return self

    def make_tools(self) -> Iterable[Tool[..., Any]]:
        """The tools that `run` calls, named after `id`. Making them must open, start and send nothing."""
        return ()

    def fault(self) -> str | None:
        """Why no flow can run that has this node in it, if that is so.

        :meta private:
        """
        return None

    def review(self, review: Review) -> None:
        """Report what would stop a user's run, beyond wrong types and missing inputs, models and secrets.

        :meta private:
        """

    def outline(self, tools: Tools) -> Plan | None:
        """The graph that it runs with these tools, if it runs one.

        :meta private:
        """
        return None

    def given(self, /, **inputs: Any) -> Offer:
        """The component with these inputs fixed, for another node to use as a model, as embeddings or as a tool."""
        return Offer(self, inputs)

    def as_model(self, step: Step, /, **inputs: Any) -> Model:
        """The model that it offers. A component that has this has the output `model`.

        :meta private:
        """
        raise UsageError(f"The node {self.id!r} is a {self.type}, and offers no model.")

    def as_embeddings(self, step: Step, /, **inputs: Any) -> Embedder:
        """The embedder that it offers. A component that has this has the output `embeddings`.

        :meta private:
        """
        raise UsageError(f"The node {self.id!r} is a {self.type}, and offers no embeddings.")

    def as_tools(self, /, **inputs: Any) -> Tools:
        """What an agent gets. Its model chooses each input that is not among these.

        :meta private:
        """
        from lockgate.flows.node_tools import through_run, with_presets

        return [with_presets(tool, inputs) for tool in self.tools] or [through_run(self, inputs)]

    def start(self, step: Step, inputs: Mapping[str, Any]) -> Any | Awaitable[Any]:
        """Call `run` with inputs of the right kinds.

        :meta private:
        """
        return self.run(step, **inputs) if self.signature().takes_step else self.run(**inputs)


class Action(Component):
    """A component whose `run` is the body of a tool, so that each use of it passes the gate.

    Its inputs are those that a model could give: `str`, `Data`, `Table` and `Any`. A message comes as its text, and
    files as what they say. It may take a `Context` and a `Secret`, like any tool.
    """

    is_tool = True
    effect: ClassVar[Effect | None] = None
    """As for `tool`. Undeclared counts as irreversible."""
    trusted: ClassVar[bool] = False
    """Whether its result leaves the thread untainted."""
    private: ClassVar[bool] = True
    """Whether its result is private data."""

    @property
    def is_repeatable(self) -> bool:
        return False

    def make_tools(self) -> Iterable[Tool[..., Any]]:
        from lockgate.flows.node_tools import as_body

        return [as_body(self)]

    async def start(self, step: Step, inputs: Mapping[str, Any]) -> Any:
        return await step.call(self.tools[0], **{name: await step.as_json(value) for name, value in inputs.items()})


class Offer(NamedTuple):
    """A component, with the inputs that are fixed for whoever uses it."""

    component: Component
    inputs: Mapping[str, Any]


@cache
def secret_settings(cls: type[Component]) -> tuple[str, ...]:
    """Those of a component's settings that name a secret."""
    return tuple(name for name, field in cls.model_fields.items() if form_in(field.metadata).widget == "secret")


@cache
def _signature(cls: type[Component]) -> Signature:
    if not hasattr(cls, "run"):
        return Signature(Ports({}, {}), False, False, False)
    signature = read_signature(cls.run, cls.__name__, cls.output)
    if issubclass(cls, Action):
        if signature.takes_step:
            raise UsageError(f"{cls.__name__}.run is a tool's body, and gets no `step`. Take a Context instead.")
        for port in signature.ports.inputs.values():
            if port.kind not in ("text", "data", "table", "any"):
                raise UsageError(
                    f"{cls.__name__}.run is a tool's body, so its input {port.name} cannot take {port.kind}. "
                    "Annotate it with str, Data, Table or Any."
                )
        return signature._replace(is_async=True)
    return signature
