"""`lockgate serve` and `lockgate worker`."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lockgate.cli.options import F, option
from lockgate.cli.screen import Screen
from lockgate.core import collector
from lockgate.core.errors import UsageError
from lockgate.core.extras import needs_extra

if TYPE_CHECKING:
    from lockgate.server.project import Project

PORT = 2024
_RELOADED = "LOCKGATE_IS_RELOADED"


def _what_to_run(command: F) -> F:
    options: list[Callable[[Any], Any]] = [
        click.argument("targets", metavar="[[NAME=]FILE:NAME | [NAME=]FLOW.json]...", nargs=-1),
        click.option("--config", type=click.Path(path_type=Path), help="A langgraph.json that names the graphs."),
        option("journal"),
    ]
    for add in reversed(options):
        command = add(command)
    return command


@click.command()
@_what_to_run
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=PORT, type=click.IntRange(0, 65535), show_default=True, help="0 takes a free one.")
@click.option("--workers", default=1, type=click.IntRange(0, 256), show_default=True, help="Processes that do runs.")
@click.option("--auth", metavar="FILE:NAME", help="The application's Auth hooks, which narrow access.")
@click.option("--sign-in-with-hook", is_flag=True, help="Let the authenticate hook admit callers who have no key.")
@click.option("--reload", is_flag=True, help="Start again when the code changes.")
@click.option("--no-browser", is_flag=True, help="Only print the first sign-in link.")
@click.pass_obj
def serve(
    screen: Screen,
    /,
    host: str,
    port: int,
    workers: int,
    sign_in_with_hook: bool,
    reload: bool,
    no_browser: bool,
    **given: Any,
) -> None:
    """Serve agents, graphs and flows over HTTP, to users who have signed in or have a key.

    app.py:agent is served as the assistant `agent`, and help.json as `help`. The flows that users store are
    always served. `lockgate keys create --user NAME` prints a key.
    """
    if reload and _RELOADED not in os.environ:
        environment, config = dict(os.environ), given["config"]
        with warnings.catch_warnings(action="ignore"):  # The server that this starts gives them.
            project = _project(**given)
        names = [Path(path).name for path in (*project.flows.values(), *([config] if config else []))]
        return _keep_reloading(project.folders or {os.getcwd()}, names, environment, screen)
    collector.starting()
    project = _project(**given)
    with needs_extra("server", "The server"):
        from lockgate.server import app, serving  # noqa: F401 - A missing package shows before anything starts.
    is_behind_tls = os.environ.get("LOCKGATE_PUBLIC_URL", "").startswith("https:")
    if host not in ("127.0.0.1", "localhost", "::1") and not is_behind_tls:
        screen.err.line(
            "warning: keys cross the network unencrypted. Put a TLS proxy in front; see docs/deployment.md."
        )
    browse = _browse if _is_at_a_desktop() and not (no_browser or reload) else None
    return serving.serve(project, host, port, workers, screen.err.line, trusts_hook=sign_in_with_hook, browse=browse)


@click.command()
@_what_to_run
@click.option("--workers", default=1, type=click.IntRange(1, 256), show_default=True, help="Processes that do runs.")
@click.pass_obj
def worker(screen: Screen, /, workers: int, **given: Any) -> None:
    """Carry out the runs that servers on the same journal accept. Name the targets as for `lockgate serve`."""
    project = _project(**given)
    with needs_extra("server", "A worker"):
        from lockgate.server import serving
    serving.work(project, workers, screen.err.line)


def _project(targets: Sequence[str], config: Path | None, journal: str | None, auth: str | None = None) -> Project:
    if os.name != "posix":
        raise UsageError("The server needs Linux or macOS. On Windows, run it in WSL or in a container.")
    with needs_extra("server", "The server"):
        from lockgate.server.project import describe
    if journal:  # The application's own `Journal()`, and the workers, must find the same one.
        os.environ["LOCKGATE_JOURNAL"] = journal
    return describe(targets, config, auth)


def _is_at_a_desktop() -> bool:
    """Without a display, a browser for the terminal would take it over, and use up the link."""
    has_display = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    return has_display and sys.stderr.isatty() and "SSH_CONNECTION" not in os.environ


def _browse(link: str) -> None:
    """Some browsers return only once they are closed."""
    import webbrowser

    threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()


def _keep_reloading(
    folders: Collection[str], names: Sequence[str], environment: dict[str, str], screen: Screen
) -> None:
    """Run this command line again whenever a file changes. Runs are handed over, as at any restart."""
    with needs_extra("server", "--reload"):
        import watchfiles

    def start() -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-m", "lockgate", *sys.argv[1:]]
        return subprocess.Popen(command, env={**environment, _RELOADED: "1"})

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    wanted = watchfiles.PythonFilter(extra_extensions=(".env", ".cedar", *names))
    server = start()
    try:
        with suppress(KeyboardInterrupt):
            for changes in watchfiles.watch(*filter(os.path.isdir, folders), watch_filter=wanted):
                screen.err.line(f"{Path(min(changes)[1]).name} has changed, so the server starts again.")
                server.terminate()
                server.wait()
                server = start()
    finally:
        server.terminate()
        server.wait()
