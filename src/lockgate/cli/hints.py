"""The commands with which a user goes on, quoted so that they can be pasted into a shell."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from lockgate.cli.documents import fields_of, to_json
from lockgate.cli.screen import Channel
from lockgate.core import settings
from lockgate.core.errors import UsageError
from lockgate.core.requests import Request, RequestKind
from lockgate.core.text import show_call, show_question, visible
from lockgate.core.users import User
from lockgate.journal import urls
from lockgate.journal.journal import resolve_user

VERBS: dict[RequestKind, tuple[str, ...]] = {
    "approval": ("approve", "reject"),
    "unknown_outcome": ("happened", "retry", "reject"),
    "question": ("answer",),
}
"""The `approvals` commands that answer each kind of request."""

_PREVIEW_INDENT = 11  # Past the labels, so that no line of a preview can pass for a command to paste.


def _program() -> list[str]:
    """How this program was started, unless plain `lockgate` does the same."""
    started, on_path = sys.argv[0], shutil.which("lockgate")
    if os.path.basename(started) == "__main__.py":
        return [sys.executable, "-m", "lockgate"]
    is_on_path = on_path is not None and os.path.realpath(on_path) == os.path.realpath(started)
    return [started if os.path.basename(started) == "lockgate" and not is_on_path else "lockgate"]


def _usual_journal() -> str | None:
    try:
        return urls.shown(settings.journal_url())
    except UsageError:
        return None


def _approver(request: Request, user: User) -> User:
    """Who answers what `user` may not. A role goes to whoever types the command, and is not lent to the owner."""
    typist = resolve_user(None) if user.id == request.owner.id else user
    named = [name.partition(":")[::2] for name in request.approvers or (f"user:{request.owner.id}",)]
    if ("user", typist.id) in named:
        return User(typist.id, (), user.tenant)
    role = next((name for kind, name in named if kind == "role"), None)
    return User(named[0][1], (), user.tenant) if role is None else User(typist.id, role, user.tenant)


@dataclass(frozen=True)
class Hints:
    """Spells commands for one journal. `target` is what the user named, and never comes from stored data."""

    journal_url: str
    target: str | None = None
    model: str | None = None
    files: Sequence[str] = ()
    program: list[str] = field(default_factory=_program)

    def resume(self, thread: str, owner: User, *flags: str) -> str:
        """The command that goes on with a thread's run."""
        return self._spell(["resume"], [self.target or "APP.py:AGENT", thread], owner, *flags, *self._file_flags)

    def chat(self, thread: str, owner: User) -> str:
        """The command that continues a conversation."""
        return self._spell(["chat"], [self.target] if self.target else [], owner, "--thread", thread)

    def remove_documents(self, base: str, paths: list[str], owner: User, *flags: str) -> str:
        """The command that removes files and folders from a knowledge base."""
        return self._spell(["knowledge", "remove"], [base, *paths], owner, *flags)

    def answers(self, request: Request, user: User) -> dict[str, str]:
        """The commands that answer a request, by verb: as `user` if they may, else as someone who may."""
        if not request.answerable_by(user):
            user = _approver(request, user)
        flags = ["--resume", self.target, *self._file_flags] if self.target else []
        return {
            verb: self._spell(["approvals", verb], [request.id, *(["TEXT"] if verb == "answer" else [])], user, *flags)
            for verb in VERBS[request.kind]
        }

    def document(self, request: Request, user: User) -> object:
        """A request for `--json`, with the commands that answer it."""
        return fields_of(request) | {"commands": self.answers(request, user)}

    def show(self, channel: Channel, request: Request, user: User) -> None:
        """Print a request, whole, and the commands that answer it."""
        title = f"Request {request.id} ({request.kind.replace('_', ' ')})"
        channel.line((title, "bold yellow"), f" from {request.agent}, in thread {request.thread} of {request.owner.id}")
        is_question = request.kind == "question"
        facts = {
            "call": None if is_question else show_call(request.tool, request.args),
            "preview": request.preview,
            "why": request.why,
            "for": " or ".join(request.approvers),
            "expires": request.expires and f"{request.expires.astimezone():%Y-%m-%d %H:%M %Z}",
        }
        told = [*(show_question(to_json(request.value)) if is_question else ()), *facts.items()]
        for label, text in told:
            if text and label not in ("why", "call") and "\n" in text:
                channel.line((f"  {label}", "dim"))
                channel.block(visible(text.removesuffix("\n")), _PREVIEW_INDENT)
            elif text:
                channel.line((f"  {label:<8} ", "dim"), text)
        for label, command in self.answers(request, user).items():
            channel.line((f"  {label:<9}", "dim"), (command, "cyan"))

    @property
    def _file_flags(self) -> list[str]:
        return [word for file in self.files for word in ("--file", file)]

    def _spell(self, command: list[str], arguments: list[str], user: User, *flags: str) -> str:
        default, options = resolve_user(None), list(flags)
        for flag, value, usual in (
            ("--model", self.model, None),
            ("--journal", self.journal_url, _usual_journal()),
            ("--user", user.id, default.id),
            ("--tenant", user.tenant, default.tenant),
            *(("--role", role, None) for role in sorted(user.roles)),
        ):
            if value and value != usual:
                options += [flag, value]
        looks_like_option = any(argument.startswith("-") for argument in arguments)
        words = [*options, "--", *arguments] if looks_like_option else [*arguments, *options]
        return shlex.join([*self.program, *command, *words])
