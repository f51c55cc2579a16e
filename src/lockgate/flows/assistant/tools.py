"""The Assistant's tools. One of them changes the flow, and none runs it, reads a secret or gives a grant."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from lockgate.core.errors import ToolError
from lockgate.flows.assistant.drafts import Drafts, Outdated, run_journal
from lockgate.flows.assistant.edits import Bench, listed
from lockgate.flows.assistant.guide import manual
from lockgate.flows.assistant.operations import Operation
from lockgate.flows.components.custom import Custom, try_custom
from lockgate.flows.describing import describe_node
from lockgate.flows.documents import part_of
from lockgate.flows.format import Flow
from lockgate.flows.host import FlowHost
from lockgate.gate.parameters import Context
from lockgate.gate.previews import Preview, approval
from lockgate.gate.tools import Tool
from lockgate.gate.traits import COMPUTING, LOCAL, Traits
from lockgate.toolbox.caps import MAX_CHARS, clipped
from lockgate.toolbox.code.bounds import Bounds
from lockgate.toolbox.code.tool import subset

Operations = Annotated[list[Operation], Field(min_length=1, max_length=200)]

_EDITING = Traits(
    links="inert",
    reach="local",
    always_asks="It changes a flow, which will then run as it is written.",
    needs_preview=True,
)


class _Seen(NamedTuple):
    """What an approver was shown: a version, and the stamps of the flow before and after."""

    version: str
    before: str
    after: str


class Toolkit:
    """The tools for the flows in `drafts`. `host_for` gives the surroundings of the one that a run is about."""

    def __init__(self, drafts: Drafts, host_for: Callable[[Context[Any]], FlowHost]) -> None:
        self._drafts, self._host_for = drafts, host_for

    def tools(self, approvers: str | tuple[str, ...]) -> list[Tool[..., Any]]:
        """What the model may call."""
        hooks: dict[str, Any] = {"preview": self._preview, "undo": self._undo, "approvers": approvers}
        return [
            Tool(self.read_flow, effect="read", traits=LOCAL),
            Tool(self.look_up, effect="read", trusted=True, private=False, traits=COMPUTING),
            Tool(self.check_flow, effect="read", traits=LOCAL),
            Tool(self.try_component, effect="read", private=False, traits=COMPUTING),
            Tool(self.edit_flow, effect="write", idempotent=True, traits=_EDITING, **hooks),
        ]

    def read_flow(self, ctx: Context[Any], part: Annotated[int, Field(ge=1)] = 1) -> str:
        """Read the flow as it is now. A long one comes in parts, numbered from 1."""
        bench = self._bench(ctx)
        data = bench.scanned(bench.draft.flow)[0].to_data()
        nodes = [{k: v for k, v in node.items() if k not in ("at", "size", "group")} for node in data.get("nodes", ())]
        about = {name: data[name] for name in ("name", "description", "limits") if name in data}
        edges = [{"output": edge["from"], "input": edge["to"]} for edge in data.get("edges", ())]
        return part_of(json.dumps({**about, "nodes": nodes, "edges": edges}, ensure_ascii=False), part)

    def look_up(self, ctx: Context[Any], types: Annotated[list[str], Field(min_length=1, max_length=20)]) -> str:
        """Get the settings, inputs and outputs of components, with their help, schemas and defaults."""
        catalog = self._host_for(ctx).catalog
        manuals = [manual(describe_node(type, {}, catalog)) for type in dict.fromkeys(types)]
        return "\n\n".join(manuals + [subset(Bounds())] * any(type in (Custom.type, "python") for type in types))

    def check_flow(self, ctx: Context[Any]) -> str:
        """List what would keep the flow from running, and each of its actions with what guards it. Nothing runs."""
        bench = self._bench(ctx)
        risk = bench.risk(bench.scanned(bench.draft.flow)[0])
        return clipped(f"{listed(bench.problems(bench.draft.flow)) or 'It has no problems.'}\n\n{risk}", MAX_CHARS)

    def try_component(self, values: dict[str, Any], samples: dict[str, Any]) -> str:
        """Test a custom component in the sandbox, where it has no tools, files or network.

        `values` are those of its node: code, inputs and outputs. `samples` has a value for each input.
        """
        trial = try_custom(values, samples)
        if trial.error:
            raise ToolError(clipped(trial.error, MAX_CHARS))
        return clipped(json.dumps({"outputs": trial.outputs, "printed": trial.printed}, ensure_ascii=False), MAX_CHARS)

    def edit_flow(self, ctx: Context[Any], operations: Operations) -> dict[str, str]:
        """Change the flow by these operations, in order: all or none. The result is checked, and the user is asked."""
        if (approved := approval()) is None or approved.fact is None:
            raise ToolError("The flow was left alone, because nobody was shown the change. Ask again.")
        seen, bench = _Seen(*approved.fact), self._bench(ctx)
        key, flow, version = bench.draft
        # An attempt that a crash cut short may have saved it already.
        if approved.is_edited or _stamp(key, flow) != seen.after:
            if (version, _stamp(key, flow)) != (seen.version, seen.before):
                raise Outdated
            self._drafts.save(ctx, flow := bench.edited(operations), version)
        to_do = listed(bench.problems(flow)) or "Nothing."
        return {"saved": _stamp(key, flow), "replaced": seen.version, "still_to_do": clipped(to_do, MAX_CHARS // 4)}

    def _preview(self, ctx: Context[Any], operations: Operations) -> Preview:
        bench = self._bench(ctx)
        (key, old, version), new = bench.draft, bench.edited(operations)
        return Preview(bench.preview(new), _Seen(version, _stamp(key, old), _stamp(key, new)))

    def _undo(self, ctx: Context[Any], result: str | dict[str, str]) -> None:
        done = json.loads(result) if isinstance(result, str) else result
        key, flow, version = self._drafts.load(ctx)
        if _stamp(key, flow) != done["saved"]:
            raise Outdated("The flow has changed since that edit, so it was left alone. Take back what came later.")
        self._drafts.restore(ctx, done["replaced"], version)

    def _bench(self, ctx: Context[Any]) -> Bench:
        return Bench(self._drafts.load(ctx), self._host_for(ctx), run_journal(), ctx.user)


def _stamp(key: str, flow: Flow) -> str:
    """What no other flow has, nor this one with other content. A store may keep a node's values in another order."""
    return hashlib.sha256(json.dumps([key, flow.to_data()], sort_keys=True).encode()).hexdigest()[:32]
