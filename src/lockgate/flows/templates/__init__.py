"""Flows for common jobs, to start from. Each has a note that says what to set up, and what will ask."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import resources

from lockgate.flows.format import Flow


def templates() -> Mapping[str, Flow]:
    """The templates, by the name of their file."""
    files = sorted((file for file in resources.files(__name__).iterdir() if file.name.endswith(".json")), key=str)
    return {file.name.removesuffix(".json"): Flow.from_json(file.read_bytes(), name=file.name) for file in files}
