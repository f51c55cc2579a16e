"""The two programs: a server with its workers, and workers alone."""

from __future__ import annotations

import errno
import resource
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from lockgate.core import collector
from lockgate.core.errors import JournalError, UsageError
from lockgate.journal.journal import default_journal
from lockgate.journal.leases import process_name
from lockgate.server import logs
from lockgate.server.access.accounts import link_to
from lockgate.server.project import Project
from lockgate.server.running import chores
from lockgate.server.running.supervisor import Supervisor
from lockgate.server.settings import ServerSettings, near_misses
from lockgate.server.site import Site

if TYPE_CHECKING:
    from lockgate.server.http.front import Front

_BACKLOG = 4096
_MOST_FILES = 65_536


def serve(
    project: Project,
    host: str,
    port: int,
    workers: int,
    say: Callable[[str], None],
    *,
    trusts_hook: bool = False,
    browse: Callable[[str], None] | None = None,
) -> None:
    """Serve until a signal says to stop. `browse` is given the first admin's link, if there is one."""
    from lockgate.server.http.front import Front

    with _listening(host, port) as listener, _running(project, workers, say) as (site, supervisor):
        here = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        site.dispatch.listen()
        front = Front(site, supervisor, site.settings.public_url or here, trusts_hook=trusts_hook)
        say(f"Serving {_served(site)} at {here}, on {site.journal.url}")
        say(f"The studio is at {front.url}")
        if not workers:
            say("This server has no workers, so runs wait until a `lockgate worker` on the same journal takes them.")
        if token := site.accounts.first_link():
            link = link_to(front.url, token)
            say(f"Sign in as admin with this link. It works once, within an hour: {link}")
            if browse:
                browse(link)
        _serve_http(front, listener)


def work(project: Project, workers: int, say: Callable[[str], None]) -> None:
    """Run workers until a signal says to stop."""
    with _running(project, workers, say) as (site, _):
        say(f"Taking runs of {_served(site)} from {site.journal.url}")
        while True:
            time.sleep(0.25)  # A signal that another thread gets is handled only when this one wakes.


def _served(site: Site) -> str:
    return ", ".join(site.targets) or "stored flows"


@contextmanager
def _running(project: Project, workers: int, say: Callable[[str], None]) -> Iterator[tuple[Site, Supervisor]]:
    logs.to_stderr()
    _allow_many_files()
    for miss in near_misses():
        say(f"warning: {miss}")
    site = Site(default_journal(), project, ServerSettings.from_environment())

    def on_death() -> None:
        with suppress(JournalError):  # The chores will see to it.
            chores.rescue(site)

    def is_cancelled(pid: int) -> bool:
        with suppress(JournalError):
            return site.runs.is_any_cancelled(process_name(pid))
        return False

    supervisor = Supervisor(replace(project, is_quiet=True), workers, site.bell, on_death, is_cancelled)
    timely = chores.Chores(site)
    signal.signal(signal.SIGTERM, _end)
    with ExitStack() as stack:
        stack.callback(site.close)
        supervisor.start()
        stack.callback(supervisor.close, site.settings.drain_seconds + 2)
        timely.start()
        stack.callback(timely.close)
        try:
            with suppress(_Ended):
                yield site, supervisor
        except KeyboardInterrupt:
            _begin_drain(site, workers, say)
            raise
        _begin_drain(site, workers, say)


def _begin_drain(site: Site, workers: int, say: Callable[[str], None]) -> None:
    # Under --reload, one Ctrl-C is followed by a SIGTERM from the watching process, which must not cut runs off.
    signal.signal(signal.SIGTERM, lambda *_: None)
    if workers:
        say(
            f"Waiting up to {site.settings.drain_seconds:g} s for the runs under way, if any, to finish their steps. "
            "Ctrl-C now would cut them off, and leave the outcome of their actions unknown."
        )


class _Ended(BaseException):
    """The operator has asked the program to end."""


def _end(*_: object) -> None:
    raise _Ended


def _serve_http(front: Front, listener: socket.socket) -> None:
    import uvicorn

    from lockgate.server.app import build

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            front.hub.hang_up()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        build(front),
        log_config=None,
        access_log=False,  # A URL may hold a sign-in link.
        server_header=False,
        ws="none",
        backlog=_BACKLOG,
        timeout_keep_alive=75,  # Longer than proxies keep a connection, so that they close it first.
        timeout_graceful_shutdown=10,
    )
    collector.started()
    Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        fix = (
            "Stop what uses it, or pass another --port"
            if error.errno == errno.EADDRINUSE
            else "Check --host and --port"
        )
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {str(error.strerror).partition(' (')[0]}. {fix}."
        ) from None


def _allow_many_files() -> None:
    """Each stream is an open file, and the usual limit is about a thousand."""
    now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = _MOST_FILES if most == resource.RLIM_INFINITY else min(most, _MOST_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(now, wanted), most))
