"""Whether the calls that are made are those of a recording, and if not, how they differ."""

from __future__ import annotations

import difflib
import json
from collections.abc import Mapping
from pathlib import Path

from lockgate.core.text import visible
from lockgate.evals.recording.calls import Call, Data

_RECORD_AGAIN = "If that is as it should be, record it again with --record."
_MOST_DIFF_LINES = 40


def is_same(recorded: Data, asked: Data) -> bool:
    """Whether a recorded request's reply will do for this one."""
    if recorded["by"] == asked["by"] == "judge":  # Sub-agents that work side by side come in any order.
        return sorted(_as_lines(recorded)) == sorted(_as_lines(asked))
    return recorded == asked


def difference(asked: Data, unplayed: Mapping[int, Call], path: Path | None) -> str:
    """How a request differs from the nearest of the calls that are left, which go by their place in the file."""
    now, by = _as_lines(asked), asked["by"]
    others = {n: _as_lines(call.request) for n, call in unplayed.items() if call.request["by"] == by}
    if not others:
        last = "\n".join(f"+{line}" for line in _as_lines({"messages": asked["messages"][-1:]})[:_MOST_DIFF_LINES])
        return f"The {by}'s model is called more often than in {path}. {_RECORD_AGAIN}\n{last}"
    number = min(others, key=lambda n: len(set(others[n]) ^ set(now)))
    diff = [line for line in difflib.unified_diff(others[number], now, lineterm="", n=1) if line[:2] != "@@"][2:]
    shown = "\n".join(diff[:_MOST_DIFF_LINES] + ["..."] * (len(diff) > _MOST_DIFF_LINES))
    what = f"The request to the {by}'s model (+) is no longer that of call {number + 1} (-) in {path}."
    return f"{what} {_RECORD_AGAIN}\n{shown}"


def left_over(unplayed: Mapping[int, Call], path: Path | None) -> str:
    """Names the first of the calls that a whole conversation did not make."""
    number, call = next(iter(unplayed.items()))
    return f"Call {number + 1} of {path}, to the {call.request['by']}'s model, is no longer made. {_RECORD_AGAIN}"


def _as_lines(request: Data) -> list[str]:
    """A request as a person reads it in a diff."""
    lines = [f"{key}: {request[key]}" for key in ("model", "must_call") if request.get(key)]
    for tool in request.get("tools", ()):
        lines += [f"tool {tool['name']}: {line}" for line in tool["description"].split("\n")]
        lines.append(f"tool {tool['name']} takes: {json.dumps(tool['parameters'], ensure_ascii=False)}")
    for message in request["messages"]:
        who = " ".join(
            [message["role"], *(f"[{k}: {v}]" for k, v in message.items() if k not in ("role", "text", "calls"))]
        )
        lines += [f"{who}: {line}" for line in message["text"].split("\n")] if "text" in message else []
        lines += [f"{who} calls {call['tool']}: {call['arguments']}" for call in message.get("calls", ())]
    return [visible(line) for line in lines]
