"""`lockgate eval --interactive`: a person plays the user, at a terminal or through a pipe."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import cast

from lockgate.agent.console import ask_in_console
from lockgate.cli import reading
from lockgate.cli.screen import Screen
from lockgate.core.requests import AnyAnswer, Request
from lockgate.evals.cases import Case
from lockgate.evals.observing import as_text
from lockgate.evals.players import Player
from lockgate.evals.transcript import Event, Said


class Person(Player):
    """Is shown what the agent says and does, and types the user's part. An empty line ends a conversation."""

    def __init__(self, screen: Screen) -> None:
        self._err, self._shown = screen.err, 0
        self._lines = cast(Generator[str, None, None], reading.piped_lines())

    def begin(self, case: Case) -> None:
        """Say whom to play."""
        self._shown = 0
        self._err.line()
        self._err.line((case.name, "bold"))
        part = [case.user_context or "", *(f"You might say: {as_text(turn)}" for turn in case.turns)]
        self._err.block("\n".join(filter(None, part)), 2)
        self._err.line(("An empty line ends the conversation.", "dim"))

    def speak(self, events: Sequence[Event]) -> str | None:
        for event in events[self._shown :]:
            if not isinstance(event, Said):
                self._err.glance(("-> ", "cyan"), (f"{event.call} [{event.fate}]", "dim"))
            elif event.by == "agent":
                self._err.block(event.text, 2)
            elif event.by == "note":
                self._err.line((event.text, "yellow"))
        self._shown = len(events)
        self._err.write("you> ")
        return next(self._lines, "").strip() or None

    def decide(self, request: Request) -> AnyAnswer | None:
        return ask_in_console(request)

    def close(self) -> None:
        """Let go of stdin."""
        self._lines.close()
