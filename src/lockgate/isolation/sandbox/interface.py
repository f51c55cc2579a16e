"""What every kind of sandbox offers. A backend supplies `check` and `start`."""

from __future__ import annotations

import os
import selectors
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import IO, NamedTuple, Self

from lockgate.core.errors import ToolError
from lockgate.isolation.halt import Halt, present
from lockgate.isolation.sandbox.jobs import Job

_CHECK_SECONDS = 0.05
_CHUNK = 1 << 16


class SandboxUnavailable(ToolError):
    """The sandbox cannot be set up here, so nothing ran."""


class Ending(NamedTuple):
    """How a job ended. `status` is as a shell gives it, and `limit` is the `SandboxLimits` field that ended it.

    If its program never ran, `has_run` is false, and the job's stderr says why.
    """

    status: int
    limit: str | None = None
    has_run: bool = True


class JobResult(NamedTuple):
    """A job that has ended, with what it wrote. See `Ending`."""

    status: int
    limit: str | None
    stdout: bytes
    stderr: bytes


class Process(ABC):
    """A running job, with unbuffered pipes to it. All that it starts ends with it, and with this process."""

    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]

    @abstractmethod
    def kill(self) -> None:
        """Have the job killed, with all that it started. Any thread may call this at any time. It does not wait."""

    @abstractmethod
    def wait(self, timeout: float | None = None) -> Ending | None:
        """How the job ended, once none of its processes is left. None if that takes longer than `timeout`."""

    def close(self) -> None:
        """`kill`, `wait`, and close the pipes. It is safe to repeat."""
        self.kill()
        self.wait()
        for pipe in (self.stdin, self.stdout, self.stderr):
            pipe.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Sandbox(ABC):
    """Runs jobs with no network, and with nothing of the host that the job does not name."""

    @abstractmethod
    def check(self) -> None:
        """Raise `SandboxUnavailable`, with the cure, unless this works here."""

    @abstractmethod
    def start(self, job: Job) -> Process:
        """Start a job. The caller reads both its stdout and its stderr, and closes it."""

    def command_line(self, job: Job) -> list[str]:
        """A command that runs the job on its own stdin, stdout and stderr, for code that starts processes itself.

        The job ends with that command's process, and with its parent. Other users can read a command line, so
        the job must hold no secret.
        """
        raise SandboxUnavailable(f"{type(self).__name__} cannot be started from a command line. Use Bubblewrap.")

    def run(self, job: Job, stdin: bytes = b"", *, check: Callable[[], object] = lambda: None) -> JobResult:
        """Run a job to its end. It is killed if the present run halts, or if `check`, which is called often, raises."""
        halt = present.get(None) or Halt()

        def heed() -> None:
            halt.check()
            check()

        heed()
        with self.start(job) as process:
            halt.watchers.add(process.kill)
            try:
                stdout, stderr, is_cut = _exchange(process, stdin, int(job.limits.output_kb * 1024), heed)
                if is_cut:
                    process.kill()
                while (ending := process.wait(_CHECK_SECONDS)) is None:
                    heed()
            finally:
                halt.watchers.discard(process.kill)
        heed()
        if not ending.has_run and not ending.limit:
            said = " ".join(stderr.decode(errors="replace").split()) or f"exit status {ending.status}"
            raise SandboxUnavailable(f"Nothing ran, because the sandbox did not start ({said}).")
        return JobResult(ending.status, "output_kb" if is_cut else ending.limit, stdout, stderr)


def _exchange(process: Process, stdin: bytes, room: int, heed: Callable[[], None]) -> tuple[bytes, bytes, bool]:
    """Feed a process, and read its two outputs until they end or outgrow `room`. Also gives whether they did."""
    stdout, stderr, unsent = bytearray(), bytearray(), memoryview(stdin)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdin, selectors.EVENT_WRITE)
        pipes.register(process.stdout, selectors.EVENT_READ, stdout)
        pipes.register(process.stderr, selectors.EVENT_READ, stderr)
        while pipes.get_map() and room >= 0:
            heed()
            has_ended = process.wait(0) is not None  # A fork of this process could keep the pipes open for ever.
            if not (ready := pipes.select(0 if has_ended else _CHECK_SECONDS)) and has_ended:
                break
            for pipe, _ in ready:
                if pipe.data is None:
                    if not (unsent := _feed(pipe.fd, unsent)):
                        pipes.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(pipe.fd, _CHUNK):
                    pipe.data.extend(chunk[: max(room, 0)])
                    room -= len(chunk)
                else:
                    pipes.unregister(pipe.fileobj)
    return bytes(stdout), bytes(stderr), room < 0


def _feed(pipe: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(pipe, unsent[:_CHUNK]) :]
    except BlockingIOError:
        return unsent
    except BrokenPipeError:
        return unsent[:0]
