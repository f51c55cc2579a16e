"""A shell and a full Python, each call of which runs in a new sandbox."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, Unpack

from lockgate.core import settings
from lockgate.core.errors import OutsideRun, ToolError, UsageError, did_you_mean
from lockgate.gate.isolated import hiding
from lockgate.gate.parameters import Context
from lockgate.gate.scope import current
from lockgate.gate.tools import Tool, with_callees
from lockgate.gate.traits import LOCAL, Views
from lockgate.isolation.sandbox import WORKSPACE, Bubblewrap, Finished, Job, Sandbox, SandboxLimits
from lockgate.isolation.sandbox.jobs import HostPath, Paths
from lockgate.isolation.sandbox.view import absolute, check_readable
from lockgate.journal import scratch
from lockgate.toolbox.caps import MAX_CHARS, check_caps, clipped
from lockgate.toolbox.files.copying import Caps, for_this_run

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


class SandboxOptions(TypedDict, total=False):
    """The keyword arguments of `shell` and `full_python`."""

    inputs: Paths
    env: Mapping[str, str] | None
    limits: SandboxLimits | None
    max_chars: int
    description: str | None
    note: str
    folder: Folder | None
    sandbox: Sandbox | None


def shell(*, name: str = "shell", **options: Unpack[SandboxOptions]) -> Tool[..., Ran]:
    """The tool `shell(command)`, which runs bash with no network, and with nothing of the host but `inputs`.

    Args:
        inputs: Files or folders to show read-only in /inputs. A dict gives them other names than their own.
        env: Variables to set, with their values. The model can read them.
        limits: Bounds on each call, with all that it starts.
        max_chars: How much of the output the model is given: the start and the end.
        description: What the model is told, in place of the usual.
        note: What it is told besides.
        folder: Supplies a private folder to work in, in place of the thread's scratch folder.
        sandbox: The backend. The default is `Bubblewrap()`.
    """
    runner = _Runner(["bash", "/run/command.sh"], {}, options)

    def shell(command: str, ctx: Context[Any] | None = None) -> Ran:
        return runner.exactly(command, ctx)

    def for_model(command: str, ctx: Context[Any] | None = None) -> str:
        return runner.report(command, ctx)

    return runner.tool(shell, for_model, name, "Run a bash command or script, and get its output and exit status.")


def full_python(*, name: str = "full_python", **options: Unpack[SandboxOptions]) -> Tool[..., Ran]:
    """The tool `full_python(code)`, which runs this Python, with its installed packages. The options are `shell`'s."""
    runner = _Runner([sys.executable, "-u", "/run/main.py"], {"PYTHONPATH": WORKSPACE}, options)

    def full_python(code: str, ctx: Context[Any] | None = None) -> Ran:
        return runner.exactly(code, ctx)

    def for_model(code: str, ctx: Context[Any] | None = None) -> str:
        return runner.report(code, ctx)

    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    return runner.tool(full_python, for_model, name, f"Run a Python {version} script, and get what it prints.")


class _Runner:
    """Runs a source with `command`, whose last word is the place at which the source is put."""

    def __init__(self, command: list[str], env: dict[str, str], options: SandboxOptions) -> None:
        for unknown in options.keys() - (known := SandboxOptions.__optional_keys__):
            raise UsageError(f"A sandboxed tool has no option {unknown!r}.{did_you_mean(unknown, known)}")
        self._folder = self._scratch if (folder := options.get("folder")) is None else folder
        self._sandbox = options.get("sandbox") or Bubblewrap()
        self._max_chars, self._description = options.get("max_chars", MAX_CHARS), options.get("description")
        self._note = options.get("note", "")
        check_caps(max_chars=self._max_chars)
        if not callable(self._folder):
            raise UsageError(
                "folder= takes a function, since commands run unasked and so must not change a real folder. "
                "Pass the folder in inputs= to have it read, or use workspace() to have it changed."
            )
        if not isinstance(self._sandbox, Sandbox):
            raise UsageError(f"sandbox= takes a Sandbox, such as Bubblewrap(), not {self._sandbox!r}.")
        job = Job(
            [*_ONE_OUTPUT, *command],
            read_only=_inputs(options.get("inputs", ())),
            env=options.get("env") or {},
            limits=options.get("limits") or SandboxLimits(),
        )
        self._job = replace(job, env={**env, **job.env})

    def tool(self, fn: Callable[..., Ran], for_model: Callable[..., str], name: str, purpose: str) -> Tool[..., Ran]:
        seconds = self._job.limits.seconds
        return (_InScratch if self._folder == self._scratch else _InFolder)(
            fn,
            name=name,
            description=f"{self._description or f'{purpose} {self._surroundings()}'} {self._note}".strip(),
            effect="read",
            timeout=seconds and seconds + _SPARE_SECONDS,
            traits=LOCAL,
            views=Views(for_model=for_model),
        )

    def report(self, source: str, ctx: Context[Any] | None) -> str:
        return _report(self._run(source, ctx), self._job.limits, int(self._max_chars))

    def exactly(self, source: str, ctx: Context[Any] | None) -> Ran:
        finished = self._run(source, ctx)
        if finished.limit:
            raise ToolError(_report(finished, self._job.limits, int(self._max_chars)))
        try:
            return Ran((finished.stdout + finished.stderr).decode(), finished.status)
        except UnicodeError:
            raise ToolError("It ran, but its output is not UTF-8 text. Have it print that in base64.") from None

    def _run(self, source: str, ctx: Context[Any] | None) -> Finished:
        if (scope := current.get()) is None or ctx is None or (journal := scope.run.journal) is None:
            raise OutsideRun("A sandbox's folder belongs to a thread, so this tool works only in a run.")
        if len(source) > MAX_SOURCE_CHARS:
            raise ToolError(f"That is over {MAX_SOURCE_CHARS:,} characters, so it did not run. Send it in parts.")
        self._sandbox.check()
        files = {self._job.command[-1]: source.encode(errors="replace")}
        with self._folder(ctx) as folder:
            job = replace(self._job, folder=folder, files=files, hidden=hiding.places(journal.url, journal.witness))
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


def _report(finished: Finished, limits: SandboxLimits, max_chars: int) -> str:
    """The output, and then how it ended, unless that was well."""
    text = (finished.stdout + finished.stderr).decode(errors="replace").replace("\0", "\ufffd").removesuffix("\n")
    lines = [_ends_of(text, max_chars)] if text else []
    if finished.limit:
        lines.append(f"[Stopped at the {limits.describe(finished.limit)}. {_ADVICE.get(finished.limit, 'Use less.')}]")
    elif finished.status:
        likely = [limits.describe(name) for name, symptom in _SYMPTOMS.items() if re.search(symptom, text[-2000:])]
        lines.append(f"[Exit status {finished.status}.{''.join(f' The sandbox has a {one}.' for one in likely)}]")
    return "\n".join(lines) or "[No output. Exit status 0.]"


def _ends_of(text: str, most: int) -> str:
    """A failure is usually told at the end."""
    if len(text) <= most:
        return text
    tail = most // 2
    return f"{clipped(text, most - tail, _REST.format(tail))}\n{text[len(text) - tail :]}"
