"""The SDK's transports as Lockgate allows them: pipes into the sandbox, and HTTP through the guarded client."""

from __future__ import annotations

import asyncio
import socket
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from lockgate.isolation.http import open_client
from lockgate.isolation.sandbox import Job, Process
from lockgate.toolbox.mcp import exchanges, proxy
from lockgate.toolbox.mcp.errors import ExtensionError
from lockgate.toolbox.mcp.jobs import Launch, job_for
from lockgate.toolbox.mcp.permissions import guard_for, reachable

MAX_MESSAGE = 10_000_000

_KEPT_STDERR, _GRACE_SECONDS, _POLL_SECONDS = 4000, 1.0, 0.005


@dataclass
class Wire:
    """What a transport has seen, to explain a failure with. `fault` is in Lockgate's words, never the server's."""

    fault: str = ""
    stderr: bytes = b""
    must_kill: bool = False


@asynccontextmanager
async def over_http(launch: Launch, wire: Wire) -> AsyncIterator[Any]:
    """Streamable HTTP."""
    source, permissions = launch.entry.source, launch.entry.permissions
    headers = dict(permissions.values)
    for header, name in permissions.secrets.items():
        if not ((value := launch.secrets[name].strip()).isascii() and value.isprintable()):
            raise ExtensionError(f"The secret {name!r} is not a line of ASCII, so it cannot be a header. Set it again.")
        headers[header] = f"Bearer {value}" if header.lower() == "authorization" and " " not in value else value

    async def sending(request: httpx2.Request) -> None:
        if exchange := exchanges.present.get():
            exchange.sending(request)

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            wire.fault = "" if response.is_success else f"it answered with HTTP status {response.status_code}"
        if exchange := exchanges.present.get():
            await exchange.watch(response)

    guard = guard_for(source, permissions)
    async with open_client(guard, headers=headers, max_bytes=MAX_MESSAGE, timeout=None) as client:
        client.event_hooks["request"].append(sending)
        client.event_hooks["response"].append(note)
        async with streamable_http_client(
            source.where, http_client=client, max_sse_event_size=MAX_MESSAGE, keep_open_on_network_error=True
        ) as streams:
            yield streams


@asynccontextmanager
async def over_stdio(launch: Launch, wire: Wire) -> AsyncIterator[Any]:
    """A line of JSON for each message, to and from a process in the sandbox."""
    job = job_for(launch)
    async with AsyncExitStack() as stack:
        to_client, incoming = _channel(stack)
        outgoing, from_client = _channel(stack)

        def hang_up(error: BaseException) -> None:
            wire.fault, wire.must_kill = f"Lockgate's line to it broke ({type(error).__name__})", True
            from_client.close()
            to_client.close()

        alongside = partial(_alongside, stack, hang_up)
        if hosts := reachable(launch.entry):
            ours, theirs = map(stack.enter_context, socket.socketpair())
            command = [sys.executable, "-ISc", proxy.LAUNCHER, str(theirs.fileno()), *job.command]
            job = replace(job, command=command, descriptors=[theirs.fileno()], env={**job.env, **proxy.ENV})
            guard = guard_for(launch.entry.source, launch.entry.permissions)
            alongside(proxy.Proxy(hosts, guard).serve(ours))
        process = stack.enter_context(launch.sandbox.start(job))
        stdout, stderr = await _reader(stack, process.stdout), await _reader(stack, process.stderr)
        loop = asyncio.get_running_loop()
        stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        alongside(_receive(stdout, to_client, process, job, wire))
        alongside(_send(from_client, stdin))
        alongside(_keep_tail(stderr, wire))
        stack.push_async_callback(_end, process, stdin, wire)
        yield incoming, outgoing


def _alongside(stack: AsyncExitStack, failed: Callable[[BaseException], None], work: Coroutine[Any, Any, None]) -> None:
    """Nobody awaits this work, so if it `failed` unnoticed, every call would wait for its timeout."""
    task = asyncio.create_task(work)

    def check(_: object) -> None:
        if not task.cancelled() and (error := task.exception()):
            failed(error)

    task.add_done_callback(check)

    async def cancel() -> None:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    stack.push_async_callback(cancel)


def _channel(stack: AsyncExitStack) -> tuple[MemoryObjectSendStream[Any], MemoryObjectReceiveStream[Any]]:
    sending, receiving = anyio.create_memory_object_stream[Any]()
    return stack.enter_context(sending), stack.enter_context(receiving)


async def _reader(stack: AsyncExitStack, pipe: IO[bytes]) -> asyncio.StreamReader:
    reader = asyncio.StreamReader(MAX_MESSAGE)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), pipe
    )
    stack.callback(transport.close)
    return reader


async def _receive(
    stdout: asyncio.StreamReader, client: MemoryObjectSendStream[Any], process: Process, job: Job, wire: Wire
) -> None:
    with client, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
        try:
            while line := await stdout.readline():
                with suppress(ValueError):  # Many servers print a banner.
                    await client.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))
        except ValueError:
            wire.fault, wire.must_kill = f"it sent a message of more than {MAX_MESSAGE:,} bytes", True
            return
        await _wait(process, _GRACE_SECONDS)
        if wire.must_kill:  # Its end is Lockgate's doing, and explains nothing.
            return
        if (ending := process.wait(0)) is None:
            wire.fault = "it closed its output"
        elif ending.limit:
            wire.fault = f"it was ended at its {job.limits.describe(ending.limit)}"
        else:
            wire.fault = f"it exited with status {ending.status}" if ending.has_run else "its command could not be run"


async def _send(client: MemoryObjectReceiveStream[Any], stdin: asyncio.WriteTransport) -> None:
    async for item in client:
        while stdin.get_write_buffer_size() > MAX_MESSAGE:  # It asks for answers, and does not read them.
            await asyncio.sleep(_POLL_SECONDS)
        if not stdin.is_closing():
            stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


async def _keep_tail(stderr: asyncio.StreamReader, wire: Wire) -> None:
    while chunk := await stderr.read(1 << 16):
        wire.stderr = (wire.stderr + chunk)[-_KEPT_STDERR:]


async def _end(process: Process, stdin: asyncio.WriteTransport, wire: Wire) -> None:
    """A server that is at rest gets a moment to save its state."""
    if not stdin.is_closing():
        stdin.abort()
    await _wait(process, 0 if wire.must_kill else _GRACE_SECONDS)
    process.kill()
    await _wait(process, _GRACE_SECONDS)


async def _wait(process: Process, seconds: float) -> None:
    """This uses no thread, since none can be started while Python exits."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while process.wait(0) is None:
                await asyncio.sleep(_POLL_SECONDS)
