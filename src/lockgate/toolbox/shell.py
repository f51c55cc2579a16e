"""A shell and a full Python, each call of which runs in a new sandbox."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from lockgate.core import settings
from lockgate.core.counts import check_counts
from lockgate.core.errors import OutsideRun, ToolError, UsageError
from lockgate.gate.isolated import hiding
from lockgate.gate.parameters import Context
from lockgate.gate.scope import current
from lockgate.gate.tools import Tool, with_callees
from lockgate.gate.traits import LOCAL, Views
from lockgate.isolation.sandbox import WORKSPACE, Bubblewrap, Job, JobResult, Sandbox, SandboxLimits
from lockgate.isolation.sandbox.jobs import HostPath, Paths
from lockgate.isolation.sandbox.paths import absolute, check_readable
from lockgate.journal import scratch
from lockgate.toolbox.caps import MAX_CHARS, clipped
from lockgate.toolbox.files.copying import Caps, for_this_run
from lockgate.toolbox.systems import require_linux, require_posix

Folder: TypeAlias = Callable[[Context[Any]], AbstractContextManager[HostPath]]
"""Gives the folder that a call works in, and is left when the call's last process has ended."""

MAX_SOURCE_CHARS = 1_000_000

_INPUTS = "/inputs"
_SPARE_SECONDS = 15  # So that the sandbox's own time limit comes first, and what was printed is kept.
_ONE_OUTPUT = ("/bin/sh", "-c", 'exec "$@" 2>&1', "sh")
_REST = "The last {:,} follow. To see the rest, write the output to a file, and read that in parts."
_ADVICE = {
    "seconds": "Do less in one call.",
    "cpu_seconds": "Do less in one call.",
    "memory_mb": "Hold less data at once.",
    "processes": "Run fewer at once.",
    "disk_mb": f"Delete files in {WORKSPACE}: nothing can be written while it is over the limit.",
    "file_mb": "Write smaller files.",
    "output_kb": "Print less, or write the output to a file.",
}
# The kernel refuses these to the program, which then fails in its own words.
_SYMPTOMS = {
    "memory_mb": r"MemoryError|[Cc]annot allocate|bad_alloc|memory exhausted",
    "processes": r"[Cc]annot fork|fork: |can't start new thread|Resource temporarily unavailable",
    "file_mb": r"File too large|File size limit exceeded",
    "tmp_mb": r"No space left on device",
    "open_files": r"Too many open files",
}


@dataclass(frozen=True, slots=True)
class Ran:
    """What code gets of a command: all that it printed, errors included, and its exit status."""

    output: str
    status: int


def shell(
    *,
    inputs: Paths = (),
    env: Mapping[str, str] | None = None,
    limits: SandboxLimits | None = None,
    max_chars: int = MAX_CHARS,
    folder: Folder | None = None,
    sandbox: Sandbox | None = None,
    name: str = "shell",
    description: str | None = None,
) -> Tool[..., Ran]:
    """Makes the tool `shell(command)`, which runs bash with no network, and with nothing of the host but `inputs`.

    Code that calls the tool gets the whole `output` and the `status`. The default sandbox needs Linux.

    Args:
        inputs: Files or folders to show read-only in /inputs, with all that is in them. A dict gives them other names.
        env: Variables to set, with their values. The model can read them.
        limits: Bounds on each call, with all that it starts.
        max_chars: How much of the output the model is given: the start and the end.
        folder: A function from the call's `Context` to a context manager that gives a private folder to work in, in
            place of the thread's scratch folder. An agent cannot have tools of both kinds.
        sandbox: The backend. The default is `Bubblewrap()`.
        description: What the model is told, in place of the usual.
    """
    return Runner("shell()", inputs, env, limits, max_chars, folder, sandbox).shell(name, description)


def full_python(
    *,
    inputs: Paths = (),
    env: Mapping[str, str] | None = None,
    limits: SandboxLimits | None = None,
    max_chars: int = MAX_CHARS,
    folder: Folder | None = None,
    sandbox: Sandbox | None = None,
    name: str = "full_python",
    description: str | None = None,
) -> Tool[..., Ran]:
    """Makes the tool `full_python(code)`, which runs this Python, with its installed packages, as `shell` runs bash.

    Its arguments are those of `shell`.
    """
    return Runner("full_python()", inputs, env, limits, max_chars, folder, sandbox).full_python(name, description)


class Runner:
    """Makes the tools that work in one folder. The arguments are `shell`'s, and `note` ends each description."""

    def __init__(
        self,
        asked_for: str,
        inputs: Paths,
        env: Mapping[str, str] | None,
        limits: SandboxLimits | None,
        max_chars: int,
        folder: Folder | None,
        sandbox: Sandbox | None,
        note: str = "",
    ) -> None:
        if sandbox is None:
            require_linux(asked_for, "python(), which needs none")
        require_posix(asked_for)
        check_counts(max_chars=max_chars)
        if not (folder is None or callable(folder)):
            raise UsageError(
                "folder= takes a function, since commands run unasked and so must not change a real folder. "
                "Pass the folder in inputs= to have it read, or use workspace() to have it changed."
            )
        if not isinstance(sandbox, Sandbox | None):
            raise UsageError(f"sandbox= takes a Sandbox, such as Bubblewrap(), not {sandbox!r}.")
        self._folder, self._sandbox = folder or self._scratch, sandbox or Bubblewrap()
        self._max_chars, self._note = max_chars, note
        self._job = Job(_ONE_OUTPUT, read_only=_inputs(inputs), env=env or {}, limits=limits or SandboxLimits())

    def shell(self, name: str, description: str | None = None) -> Tool[..., Ran]:
        """The tool that runs bash."""
        job = replace(self._job, command=[*_ONE_OUTPUT, "bash", "/run/command.sh"])

        def shell(command: str, ctx: Context[Any] | None = None) -> Ran:
            return self._exactly(self._run(job, command, ctx))

        def for_model(command: str, ctx: Context[Any] | None = None) -> str:
            return self._report(self._run(job, command, ctx))

        purpose = "Run a bash command or script, and get its output and exit status."
        return self._tool(shell, for_model, name, description or f"{purpose} {self._surroundings()}")

    def full_python(self, name: str, description: str | None = None) -> Tool[..., Ran]:
        """The tool that runs Python."""
        command, env = [*_ONE_OUTPUT, sys.executable, "-u", "/run/main.py"], {"PYTHONPATH": WORKSPACE, **self._job.env}
        job = replace(self._job, command=command, env=env)

        def full_python(code: str, ctx: Context[Any] | None = None) -> Ran:
            return self._exactly(self._run(job, code, ctx))

        def for_model(code: str, ctx: Context[Any] | None = None) -> str:
            return self._report(self._run(job, code, ctx))

        purpose = f"Run a Python {sys.version_info.major}.{sys.version_info.minor} script, and get what it prints."
        return self._tool(full_python, for_model, name, description or f"{purpose} {self._surroundings()}")

    def _tool(self, fn: Callable[..., Ran], for_model: Callable[..., str], name: str, about: str) -> Tool[..., Ran]:
        seconds = self._job.limits.seconds
        return (_InScratch if self._folder == self._scratch else _InFolder)(
            fn,
            name=name,
            description=f"{about} {self._note}".strip(),
            effect="read",
            timeout=seconds and seconds + _SPARE_SECONDS,
            traits=LOCAL,
            views=Views(for_model=for_model),
        )

    def _report(self, finished: JobResult) -> str:
        """The output, and then how it ended, unless that was well."""
        text = (finished.stdout + finished.stderr).decode(errors="replace").replace("\0", "\ufffd").removesuffix("\n")
        lines, describe = [_ends_of(text, self._max_chars)] if text else [], self._job.limits.describe
        if finished.limit:
            lines.append(f"[Stopped at the {describe(finished.limit)}. {_ADVICE.get(finished.limit, 'Use less.')}]")
        elif finished.status:
            likely = [describe(name) for name, symptom in _SYMPTOMS.items() if re.search(symptom, text[-2000:])]
            lines.append(f"[Exit status {finished.status}.{''.join(f' The sandbox has a {one}.' for one in likely)}]")
        return "\n".join(lines) or "[No output. Exit status 0.]"

    def _exactly(self, finished: JobResult) -> Ran:
        if finished.limit:
            raise ToolError(self._report(finished))
        try:
            return Ran((finished.stdout + finished.stderr).decode(), finished.status)
        except UnicodeError:
            raise ToolError("It ran, but its output is not UTF-8 text. Have it print that in base64.") from None

    def _run(self, job: Job, source: str, ctx: Context[Any] | None) -> JobResult:
        """The last word of the job's command is the place at which the source is put."""
        if (scope := current.get()) is None or ctx is None or (journal := scope.run.journal) is None:
            raise OutsideRun("A sandbox's folder belongs to a thread, so this tool works only in a run.")
        if len(source) > MAX_SOURCE_CHARS:
            raise ToolError(f"That is over {MAX_SOURCE_CHARS:,} characters, so it did not run. Send it in parts.")
        self._sandbox.check()
        files = {job.command[-1]: source.encode(errors="replace")}
        with self._folder(ctx) as folder:
            job = replace(job, folder=folder, files=files, hidden=hiding.places(journal.url, journal.witness))
            try:
                return self._sandbox.run(job, check=scope.check)
            except UsageError as error:  # Its words name paths of the host.
                raise ToolError(
                    "Nothing ran, because one of this tool's folders is gone, or holds Lockgate's own state. "
                    "Tell the user."
                ) from error

    @contextmanager
    def _scratch(self, _: Context[Any]) -> Iterator[Path]:
        scope = current.get()
        assert scope is not None
        assert scope.run.log.thread is not None
        try:
            with scratch.held(scope.run.log.thread.genesis) as folder:
                yield for_this_run(folder, Caps.of(self._job.limits))
        except OSError as error:
            why = error.strerror
            raise ToolError(f"The scratch folder in Lockgate's state folder cannot be used: {why}.") from error

    def _surroundings(self) -> str:
        limits, inputs = self._job.limits, ", ".join(map(str, self._job.read_only))
        named = [limits.describe(name) for name in ("seconds", "memory_mb") if getattr(limits, name)]
        return (
            f"Each call runs in a new sandbox, with no network and no way to install packages. It starts in "
            f"{WORKSPACE}, whose files are kept for this conversation; variables, background processes and /tmp are "
            f"not. It has a {' and a '.join(named)}.{f' These can be read: {inputs}.' if inputs else ''}"
        )


class _Sandboxed(Tool[..., Ran]):
    def among(self, tools: Sequence[Tool[..., Any]]) -> Tool[..., Any]:
        for other in with_callees(tools):
            if isinstance(other, _Sandboxed) and type(other) is not type(self):
                raise UsageError(
                    f"{self.name} and {other.name} would show a model two different folders as {WORKSPACE}. Use "
                    "workspace(root, python=True) for both on one copy, or give them one folder= or separate agents."
                )
        return self


class _InScratch(_Sandboxed):
    """Works in the thread's scratch folder."""


class _InFolder(_Sandboxed):
    """Works in a folder that it was given."""


def _inputs(inputs: Paths) -> dict[str, str]:
    """Paths of the host, by their place in the sandbox."""
    if isinstance(inputs, str) or not isinstance(inputs, Sequence | Mapping):
        raise UsageError(f"inputs must be a list of paths, or a dict of them by name. Write inputs=[{inputs!r}].")
    paths = list(map(absolute, inputs.values() if isinstance(inputs, Mapping) else inputs))
    names = list(inputs if isinstance(inputs, Mapping) else map(os.path.basename, paths))
    for name, path in zip(names, paths, strict=True):
        check_readable(path, hiding.places(settings.journal_url(), None))
        if not isinstance(name, str) or name in ("", ".", "..") or "/" in name:
            raise UsageError(f"{name!r} cannot name an input. Use a plain file name, as in inputs={{'data': path}}.")
        if names.count(name) > 1:
            raise UsageError(f"Two inputs are called {name!r}. Name them, as in inputs={{'old': path, 'new': other}}.")
    return {f"{_INPUTS}/{name}": path for name, path in zip(names, paths, strict=True)}


def _ends_of(text: str, most: int) -> str:
    """A failure is usually told at the end."""
    if len(text) <= most:
        return text
    tail = most // 2
    return f"{clipped(text, most - tail, _REST.format(tail))}\n{text[len(text) - tail :]}"
