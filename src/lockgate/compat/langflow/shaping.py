"""Langflow's nodes that shape text and steer a flow, as ours."""

from __future__ import annotations

import re
from contextlib import suppress

from lockgate.compat.langflow.draft import USUAL_HISTORY, Draft, Unmappable, chosen_name
from lockgate.compat.langflow.export import kind_of, line_of
from lockgate.compat.langflow.templates import as_name, if_name, rewritten
from lockgate.flows.errors import InvalidFlow
from lockgate.flows.templating import names_in, template_of
from lockgate.flows.values import as_data, parse_json

_OWN_FIELDS = ("template", "tool_placeholder", "use_double_brackets")
_TESTS = {
    "regex": "matches",
    "less than": "<",
    "less than or equal": "<=",
    "greater than": ">",
    "greater than or equal": ">=",
    **{test: test for test in ("equals", "not equals", "contains", "starts with", "ends with")},
}
_ROLES = {"User": "user", "Machine": "assistant"}


def prompt(draft: Draft) -> None:
    """Each variable is an input. One that has neither an edge nor a value is empty, as it was."""
    names = {name: as_name(name) for name in draft.original.fields if name not in _OWN_FIELDS}
    is_double = draft.get("use_double_brackets") is True
    draft.values["template"] = rewritten(draft.text("template"), names.get, is_double=is_double)
    used = set(names_in(draft.values["template"]))
    for theirs, ours in names.items():
        if ours in used:
            draft.carry(theirs, ours)
            if theirs not in draft.original.fed and not draft.original.is_tool:
                draft.values.setdefault(ours, "")


def combine_text(draft: Draft) -> None:
    """A prompt with two names."""
    draft.values["template"] = template_of([("", "text1"), (draft.text("delimiter"), "text2")])
    draft.values |= {name: "" for name in ("text1", "text2") if not draft.has(name)}


def parser(draft: Draft) -> None:
    """With no template, ours writes the whole value, as `Stringify` and `{data}` do there."""
    template = draft.text("pattern", "template")
    if draft.get("mode") != "Stringify" and draft.get("stringify") is not True and template.strip() != "{data}":
        draft.values["template"] = rewritten(template, if_name)


def convert(draft: Draft) -> None:
    """It converts to the kind of the output that is connected."""
    wanted = {*draft.original.used.values()} or {kind_of([draft.get("output_type")])}
    kinds = [kind for kind in ("text", "data", "table") if kind in wanted] or ["text"]
    if len(kinds) > 1:
        raise Unmappable("More than one of its outputs is connected.")
    draft.skip("output_type")
    draft.values |= {"to": kinds[0], "parse": draft.get("auto_parse") is True}


def split_text(draft: Draft) -> None:
    """Separators are typed there with their escapes."""
    separator = draft.get("separator", "separators")
    separator = separator[0] if isinstance(separator, list) and separator else separator
    if isinstance(separator, str):
        draft.values["separator"] = separator.replace("\\n", "\n").replace("/n", "\n").replace("\\t", "\t")
    size, overlap = draft.values.get("size", 1000), draft.values.get("overlap", 0)
    if isinstance(size, int) and isinstance(overlap, int) and overlap > size // 2:
        draft.values["overlap"] = size // 2
        draft.say(f"Its overlap is {size // 2}, since it can be at most half of a chunk.")


def if_else(draft: Draft) -> None:
    """An early router has one `message` for both of its outputs."""
    draft.skip("max_iterations", "default_route")
    if (test := _TESTS.get(operator := line_of(draft.get("operator")) or "equals")) is None:
        raise Unmappable(f"There is no test like its {operator!r}.")
    draft.values |= {"test": test, "case_sensitive": test == "matches" or draft.get("case_sensitive") is True}
    if test == "matches" and isinstance(pattern := draft.values.get("compare"), str) and not pattern.startswith("^"):
        draft.values["compare"] = f"^(?:{pattern})"
    draft.inputs["message"] = [f"{draft.id}.if_true", f"{draft.id}.if_false"]
    if message := draft.get("message"):
        draft.values |= {"if_true": message, "if_false": message}


def data_if_else(draft: Draft) -> None:
    """It has no switch for case, and minds it."""
    if_else(draft)
    draft.values["case_sensitive"] = True


def pass_on(draft: Draft) -> None:
    """A test that always holds, so that the message waits for the ignored one, and is skipped with it."""
    draft.values |= {name: " " for name in ("input", "if_true") if not draft.has(name)}


def human_input(draft: Draft) -> None:
    """Each decision is a choice, and has an output."""
    decisions = draft.get("decisions")
    draft.values["choices"] = [n for each in decisions if (n := chosen_name(each))] if type(decisions) is list else []
    for choice in draft.values["choices"]:
        draft.outputs["branch_" + re.sub(r"\W+", "_", choice.lower())] = choice
    draft.inputs["prompt"].append(f"{draft.id}.subject")
    if "question" in draft.values:
        draft.values["subject"] = draft.values["question"]


def history(draft: Draft) -> None:
    """Chat inputs and outputs are stored here without a node."""
    if draft.get("mode") == "Store":
        draft.type = "convert"
        draft.carry("message", "input")
        return store_message(draft)
    draft.skip_usual(**USUAL_HISTORY)
    role = _ROLES.get(draft.text("sender_type") if "sender_type" in draft.original.fields else draft.text("sender"))
    draft.values |= {"count": draft.get("n_messages") or None, "role": role}
    return None


def store_message(draft: Draft) -> None:
    """See `history`."""
    draft.skip("n_messages", "order", "template", "sender_type")
    draft.say("It only passes its message on. The conversation keeps what chat inputs and chat outputs say.")


def webhook(draft: Draft) -> None:
    """Its typed payload is the sample."""
    draft.skip("curl", "endpoint")
    if text := draft.text("data", "event_payload"):
        draft.values["sample"] = {"text": text}
        with suppress(InvalidFlow):
            draft.values["sample"] = as_data(parse_json(text))
