"""A typed client of the server, sync and async, and a served graph as a part of a local one. See docs/clients.md."""

from lockgate.client.blocking import Client
from lockgate.client.calls import AsyncClient
from lockgate.client.errors import ConnectionLost, RunFailed, ServerError, Unreachable
from lockgate.client.remote import RemoteGraph
from lockgate.client.shapes import Day, Receipt, Result, RunId, RunInfo, Spending, StreamPart, Thread

__all__ = [
    "AsyncClient",
    "Client",
    "ConnectionLost",
    "Day",
    "Receipt",
    "RemoteGraph",
    "Result",
    "RunFailed",
    "RunId",
    "RunInfo",
    "ServerError",
    "Spending",
    "StreamPart",
    "Thread",
    "Unreachable",
]
