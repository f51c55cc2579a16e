"""`Draft`: one of Langflow's nodes on its way to becoming one of ours, or a few."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lockgate.compat.langflow import keys
from lockgate.compat.langflow.export import Ids, Original, line_of, text_of
from lockgate.flows.format import Edge, Node

INERT = frozenset(
    """
    agent_description allow_dangerous_deserialization autodetect_collection autoset_encoding background_color
    base_url_ibm_watsonx ceid chat_icon check_response_status clean_data clean_extra_whitespace
    concurrency_multithreading continue_on_failure data_template delete_server_file_after_processing doc_key
    filter_text_html follow_redirects format_instructions handle_parsing_errors ignore_unspecified_files
    ignore_unsupported_extensions include_columns include_metadata max_iterations max_retries md_image_placeholder
    md_page_break_placeholder ocr_engine pipeline prevent_outside schema_name sender sender_name setup_mode
    should_cache_vector_store should_store_message show_progress_bar silent_errors store_message stream text_color
    tiktoken_enable timeout tool_model_enabled tool_placeholder tools_metadata use_async use_multithreading verbose
    """.split()  # noqa: SIM905
)
"""Fields about how Langflow works or looks, and not about what a flow does. Nothing is said of leaving them out."""

_ARGUMENTS = {("web_search", "query"), ("calculator", "expression"), ("python", "code"), ("agent", "input")}
"""What an agent chooses in the tools that came before tool mode."""
USUAL_HISTORY = {"order": "Ascending", "template": "{sender_name}: {text}"}


class Unmappable(Exception):
    """Why a node has to be a placeholder, as a sentence."""


class Rule(NamedTuple):
    """How a type of Langflow's becomes one of ours.

    Args:
        fields: Our name for each field that carries over.
        outputs: Our name for each output, where the one of the same kind is not it.
        values: What the type itself implies.
        adapt: Does what the tables cannot say.
        columns: Our name for each column of its results, if those are always the same.
    """

    type: str
    fields: Mapping[str, str] = {}
    outputs: Mapping[str, str] = {}
    values: Mapping[str, Any] = {}
    adapt: Callable[[Draft], None] | None = None
    columns: Mapping[str, str] = {}


@dataclass
class Draft:
    """A node to be. `inputs` has the ends that a field's edges go to, and `helpers` and `joins` what is added."""

    original: Original
    rule: Rule
    ids: Ids
    type: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, list[str]] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    helpers: list[Node] = field(default_factory=list)
    joins: list[Edge] = field(default_factory=list)
    changes: dict[str, None] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    keyed: set[str] = field(default_factory=set)
    """The fields whose keys have become secrets."""
    _read: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.type, self.values, self.outputs = self.rule.type, dict(self.rule.values), dict(self.rule.outputs)
        for theirs, ours in self.rule.fields.items():
            self.carry(theirs, ours)
        if self.rule.adapt:
            self.rule.adapt(self)

    @property
    def id(self) -> str:
        """The id of its main node."""
        return self.original.id

    @property
    def left(self) -> list[str]:
        """The fields that are filled in, and that nothing has read."""
        unread = ((n, spec) for n, spec in self.original.fields.items() if n not in self._read and n not in INERT)
        return [line_of(name) for name, spec in unread if not name.startswith("_") and _is_set(spec.get("value"))]

    def carry(self, theirs: str, ours: str) -> None:
        """Carry a field over: its edges, or else its value. In a tool, the agent chooses it as it did there."""
        self.inputs[theirs] = [f"{self.id}.{ours}"]
        value = self.get(theirs)
        is_chosen = self.original.is_tool and (
            (self.type, ours) in _ARGUMENTS or self.original.fields.get(theirs, {}).get("tool_mode")
        )
        if value not in (None, "", [], {}, [""]) and not is_chosen:
            self.values[ours] = value

    def get(self, *names: str) -> Any:
        """What is typed into the first of these fields that has something."""
        self._read.update(names)
        for name in names:
            spec = self.original.fields.get(name, {})
            if (value := spec.get("value")) in (None, "") or name in self.original.fed:
                continue
            if spec.get("load_from_db") or spec.get("password"):
                variable = f" {keys.variable_in(spec)}".rstrip()
                self.say(f"Its {name} came from the global variable{variable}, and is empty now. Type it in.")
                continue
            if spec["type"] == "int" and re.fullmatch(r"[0-9]{1,9}", text_of(value)):
                return int(value)
            is_message = spec["type"] == "str" and isinstance(value, dict) and "text" in value
            return value["text"] if is_message else value
        return None

    def text(self, *names: str) -> str:
        """`get`, for a field that holds text."""
        return text_of(self.get(*names))

    def skip(self, *names: str) -> None:
        """Leave fields out, and say nothing of it."""
        self._read.update(names)

    def skip_usual(self, **usual: str) -> None:
        """Say nothing of each field that is as it is here anyway."""
        self.skip(*(name for name, value in usual.items() if self.original.fields.get(name, {}).get("value") == value))

    def has(self, ours: str) -> bool:
        """Whether one of our inputs is typed in or connected."""
        return ours in self.values or self.is_fed(ours)

    def is_fed(self, ours: str) -> bool:
        """Whether one of our inputs is connected."""
        return any(f"{self.id}.{ours}" in self.inputs.get(name, ()) for name in self.original.fed)

    def secret(self, default: str, *names: str, is_fixed: bool = False) -> str:
        """The name of the secret that stands for a key in these fields. If `is_fixed`, it can only be `default`."""
        self._read.update(names)
        self.keyed.update(names)
        chosen = default
        for name in names:
            spec = self.original.fields.get(name, {})
            if variable := keys.variable_in(spec):
                chosen = default if is_fixed else variable
                if chosen != variable:
                    self.say(f"Its key is the secret {default}, where it was the global variable {variable}.")
            elif spec.get("value"):
                self.say(f"The key in its {name} was taken out. Store it as the secret {default}.")
        self.secrets.append(chosen)
        return chosen

    def add(self, type: str, word: str, values: Mapping[str, Any] | None = None) -> str:
        """Add a node, and give its id. It gets a position once its edges are known."""
        id = self.ids.claim(f"{self.id}-{word}")
        self.helpers.append(Node(id=id, type=type, values=dict(values or {}), group=self.original.group))
        return id

    def join(self, start: str, end: str) -> None:
        """Add an edge that the export does not have."""
        self.joins.append(Edge(start, end))

    def say(self, change: str) -> None:
        """Put a sentence in the report."""
        self.changes[change] = None


def base_name(path: str) -> str:
    """The last part of a path from any system."""
    return re.split(r"[/\\]", path.strip().rstrip("/\\"))[-1].strip(". ")


def chosen_name(value: Any) -> str:
    """The name in a field that Langflow saves as text, as `{"name": …}` or as a list of one of those."""
    value = value[0] if isinstance(value, list) and value else value
    return line_of(value.get("name") if isinstance(value, dict) else value)


def _is_set(value: Any) -> bool:
    return bool(value) and value not in ("False", "{}", "[]", [""], [{}])
