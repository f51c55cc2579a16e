"""`lockgate extensions`: the MCP servers, and the local models, that are pinned in the lock."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Screen, count
from lockgate.core import lock
from lockgate.core.errors import LockgateError, did_you_mean
from lockgate.core.users import User
from lockgate.gate.decision import EFFECTS
from lockgate.journal.journal import Journal, resolve_user
from lockgate.models.hub import pins

if TYPE_CHECKING:
    from lockgate.toolbox.mcp.approving import Candidate

F = TypeVar("F", bound=Callable[..., Any])

_UNDECLARED = "undeclared"
_MODELS = {pins.CHAT_MODELS: "model", pins.EMBEDDERS: "embedder"}

_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on stdout.")


@click.group()
def extensions() -> None:
    """Add MCP servers, pinned and confined."""


def _approving(command: F) -> F:
    return click.option("--yes", is_flag=True, help="Approve without asking.")(shared("user", "tenant")(command))


def _many(flag: str, name: str, metavar: str, text: str) -> Callable[[F], F]:
    return click.option(flag, name, metavar=metavar, multiple=True, help=f"{text} Repeatable.")


class _TakesACommand(click.Command):
    """An option that it does not know is most likely the server's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            advice = "If it is the server's, put -- before it, and Lockgate's own options before that."
            raise click.UsageError(f"{error.format_message()} {advice}", ctx) from None


@extensions.command(cls=_TakesACommand)
@click.argument("name")
@click.argument("source", nargs=-1, required=True)
@_many("--read", "read", "PATH", "A file or folder that it may read.")
@_many("--write", "write", "PATH", "A file or folder that it may change.")
@_many("--host", "hosts", "HOST[:PORT]", "A host that it may connect to.")
@_many("--internal-host", "internal_hosts", "HOST[:PORT]", "The same, for a name with a private address.")
@_many("--secret", "secrets", "KEY[=NAME]", "Put the user's secret NAME in this variable, or header.")
@_many("--env", "env", "KEY=VALUE", "A variable that is no secret.")
@_many("--header", "headers", "KEY=VALUE", "A header that is no secret, for a URL.")
@click.option("--memory", "memory_mb", type=click.IntRange(1, 10**6), metavar="MB", help="Its memory. Default: 1024.")
@click.option("--program", metavar="NAME", help="Which of the package's programs to run.")
@_approving
@click.pass_obj
def add(screen: Screen, /, name: str, source: tuple[str, ...], program: str | None, yes: bool, **given: Any) -> None:
    """Install a server, show it, and pin it if you approve. To upgrade one, add it again.

    \b
    SOURCE is one of these. Put -- before any words that start with a dash.
      PACKAGE==1.2.3 [ARGS]   from PyPI
      PACKAGE@1.2.3 [ARGS]    from npm
      ./FOLDER [COMMAND]      a local server
      COMMAND                 a local script or program
      https://HOST/mcp        a streamable HTTP server

    The server starts in a folder of its own, so give it absolute paths.
    """
    from lockgate.toolbox.mcp import approving, entries, permissions, sources

    options = Options(**{key: given.pop(key) for key in ("user", "tenant", "journal", "as_json")})
    entries.checked_name(name)
    parsed = sources.parse(source, program)
    allowed = permissions.declared(parsed, **given)
    if parsed.kind in ("pypi", "npm"):
        screen.err.line((f"Installing {parsed.where}. None of its code runs yet.", "dim"))
    with _operator(screen, options) as (journal, user), approving.adding(name, parsed, allowed, journal, user) as new:
        _decide(screen, options, new, yes)


@extensions.command()
@click.argument("name")
@_approving
@click.pass_obj
def approve(screen: Screen, /, name: str, yes: bool, **given: Any) -> None:
    """Show how an extension has changed, and pin it as it is now if you approve."""
    from lockgate.toolbox.mcp import approving, entries

    entries.load(name)
    options = Options(**given)
    with _operator(screen, options) as (journal, user), approving.renewing(name, journal, user) as candidate:
        _decide(screen, options, candidate, yes)


@extensions.command()
@click.argument("name")
@click.argument("effects", metavar="TOOL=EFFECT...", nargs=-1, required=True)
@_many("--to", "to", "ARGUMENT", "An argument of these tools that says where data goes.")
@click.option("--public", is_flag=True, help="Their results hold nothing that outsiders should not see.")
@_json
@click.pass_obj
def accept(
    screen: Screen, /, name: str, effects: tuple[str, ...], to: tuple[str, ...], public: bool, as_json: bool
) -> None:
    """Declare what tools do: read, fetch, write, send, irreversible or undeclared. Until then, each call asks."""
    from lockgate.cli.extension_review import facts
    from lockgate.toolbox.mcp import approving, entries

    known = (*EFFECTS, _UNDECLARED)
    chosen: dict[str, entries.Accepted | None] = {}
    for tool, _, effect in (pair.rpartition("=") for pair in effects):
        if not tool or effect not in known:
            raise click.UsageError(f"Write TOOL=EFFECT, with one of {', '.join(known)}.{did_you_mean(effect, known)}")
        declared = {"effect": effect, "to": to, "private": not public}
        chosen[tool] = None if effect == _UNDECLARED else entries.Accepted.model_validate(declared)
    entry = approving.accept(name, chosen)
    if entry.has_network and any(how and how.effect in ("read", "write") for how in chosen.values()):
        screen.err.paragraph(
            ("warning: ", "yellow"),
            f"{name} has the network, so its arguments can leave this machine. A hijacked model can send your data "
            "there unasked in a read. Unless you trust that host with it, declare fetch or send.",
        )
    if as_json:
        return screen.out.json(facts(name, entry))
    for tool, how in chosen.items():
        screen.out.line(f"{tool} of {name} is now {how.effect if how else _UNDECLARED}.")
    return None


@extensions.command("list")
@_json
@click.pass_obj
def list_(screen: Screen, /, as_json: bool) -> None:
    """List the extensions and the local models in the lock. This checks code, but starts nothing."""
    from lockgate.cli.extension_review import summary
    from lockgate.toolbox.mcp import entries

    rows = [summary(name) for name in entries.names()]
    for section, kind in _MODELS.items():
        for model, pin in sorted(lock.read(section).items()):
            commit = pin.get("commit") if isinstance(pin, dict) else None
            rows.append({"name": model, "kind": kind, "source": commit, "status": "pinned" if commit else "damaged"})
    if as_json:
        screen.out.json(rows)
    elif rows:
        cells = ((row["name"], row["kind"] or "", str(row["source"] or ""), _tools(row), row["status"]) for row in rows)
        screen.out.table(("NAME", "KIND", "SOURCE", "TOOLS", "STATUS"), cells)
    else:
        screen.err.line("Nothing is pinned. Add an MCP server with `lockgate extensions add`.")


@extensions.command()
@click.argument("name")
@_json
@click.pass_obj
def show(screen: Screen, /, name: str, as_json: bool) -> None:
    """Show all that was approved for an extension, and what has changed since. This starts nothing."""
    from lockgate.cli import extension_review as review
    from lockgate.toolbox.mcp import entries

    entry = entries.load(name)
    if as_json:
        return screen.out.json(review.facts(name, entry))
    review.show_server(screen.out, name, entry)
    review.show_tools(screen.out, name, entry)
    return review.show_status(screen.out, name, entry)


@extensions.command()
@click.argument("name")
@_json
@click.pass_obj
def remove(screen: Screen, /, name: str, as_json: bool) -> None:
    """Unpin an extension and delete its installed code, or unpin a local model."""
    from lockgate.toolbox.mcp import entries, installing

    sections = [] if name in entries.names() else [section for section in _MODELS if name in lock.read(section)]
    for section in sections:
        with lock.editing(section) as pinned:
            pinned.pop(name, None)
    if not sections:
        installing.discard(entries.drop(name))
    if as_json:
        screen.out.json({"removed": name})
    else:
        screen.out.line(f"Unpinned the model {name}." if sections else f"Removed the extension {name}.")


def _tools(row: dict[str, Any]) -> str:
    undeclared = f", {row['undeclared']} undeclared" if row.get("undeclared") else ""
    return f"{row.get('tools', '')}{undeclared}"


@contextmanager
def _operator(screen: Screen, options: Options) -> Iterator[tuple[Journal, User]]:
    """The vault's journal and user. What an installer or a server said as it failed is printed before the error."""
    from lockgate.toolbox.mcp import ExtensionError

    try:
        with Journal(options.journal, default_user=resolve_user(None)) as journal:
            yield journal, options.who(journal)
    except ExtensionError as error:
        if error.details:
            screen.err.block(error.details.strip(), indent=2)
        raise


def _decide(screen: Screen, options: Options, candidate: Candidate, yes: bool) -> None:
    """There are two questions, since code must run, with its secrets and hosts, before its tools can be known."""
    from lockgate.cli import extension_review as review

    name, earlier, out = candidate.name, candidate.earlier, screen.err if options.as_json else screen.out
    review.show_server(out, name, candidate.entry)
    if review.show_changes(out, earlier, candidate.entry):
        review.show_stray_paths(screen.err, candidate.entry)
        verb = "Start it in the sandbox" if candidate.entry.code else "Connect to it"
        _confirm(f"{verb}, with these permissions, to read its tools?", yes)
    candidate.inspect()
    review.show_tools(out, name, candidate.entry, earlier)
    _confirm(f"Approve {name}?", yes)
    candidate.keep()
    if options.as_json:
        return screen.out.json(review.facts(name, candidate.entry))
    out.line(f"Approved {name}, with {count(len(candidate.entry.tools), 'tool')}.")
    return review.show_next_steps(out, name, candidate.entry)


def _confirm(question: str, yes: bool) -> None:
    try:
        is_approved = yes or click.confirm(f"\n{question}", err=True)
    except click.Abort as abort:
        if not isinstance(abort.__context__, EOFError):
            raise
        click.echo(err=True)
        raise LockgateError("Nobody answered, so nothing has changed. Use a terminal, or pass --yes.") from None
    if not is_approved:
        raise LockgateError("It was not approved, so nothing has changed.")
