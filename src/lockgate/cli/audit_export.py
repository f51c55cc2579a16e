"""`lockgate audit export`: the trail as JSON Lines, or as OpenTelemetry spans."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from lockgate.cli.documents import to_json
from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Screen, count
from lockgate.core.errors import LockgateError
from lockgate.core.files import output_file
from lockgate.core.redaction.data import redact_data
from lockgate.core.users import User
from lockgate.journal.journal import Journal


def _traces_url(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    if not value.startswith(("http://", "https://")):
        raise click.BadParameter("give a collector's OTLP/HTTP address, such as http://localhost:4318.")
    return value if urlsplit(value).path.strip("/") else f"{value.rstrip('/')}/v1/traces"


@click.command()
@click.argument("thread", required=False)
@click.option("--format", "form", type=click.Choice(["jsonl", "otlp"]), help="jsonl, unless there is an endpoint.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="A file, in place of stdout.")
@click.option("--endpoint", metavar="URL", callback=_traces_url, help="Send spans to this OTLP/HTTP collector.")
@click.option("--content", is_flag=True, help="Put arguments, results, replies and reasons in the spans.")
@shared("user", "tenant")
@click.pass_obj
def export(
    screen: Screen,
    /,
    thread: str | None,
    form: str | None,
    output: Path | None,
    endpoint: str | None,
    content: bool,
    **given: Any,
) -> None:
    """Export the trail of THREAD, of one user's threads, or of everything. Known secrets are redacted."""
    if endpoint and (output or form == "jsonl"):
        raise click.UsageError("--endpoint sends spans, so it takes neither --output nor --format jsonl.")
    options = Options(**given)
    with options.open_journal() as journal, _writer(screen, output) as write:
        thread, user = scope_of(options, journal, thread)
        if form != "otlp" and not endpoint:
            for deed in journal.trail(thread, user=user, models=True):
                write(json.dumps(redact_data(to_json(deed))) + "\n")
            return
        from lockgate.journal import otel

        exporter = otel.OTLPSpanExporter(endpoint) if endpoint else otel.JsonExporter(write)
        try:
            sent = otel.send(journal.spans(thread, user=user, content=content), exporter, redact_data)
        finally:
            exporter.shutdown()
    if endpoint:
        screen.err.line(f"Sent {count(sent, 'span')}.")


def scope_of(options: Options, journal: Journal, thread: str | None) -> tuple[str | None, User | None]:
    """The thread and the user that a command is about, with None for all. A thread may be given as OWNER/THREAD."""
    if thread is options.user is options.tenant is None:
        return None, None
    user = options.who(journal)
    owner, _, name = (thread or "").partition("/")
    if thread and owner and name and options.user is None and not journal.annex.find(thread, user):
        return name, User(owner, tenant=user.tenant)
    return thread, user


@contextmanager
def _writer(screen: Screen, path: Path | None) -> Iterator[Callable[[str], object]]:
    """Writes to stdout, or to a private file that appears whole or not at all."""
    if path is None or str(path) == "-":
        yield screen.out.write
        return
    try:
        with output_file(path, private=True) as file:
            yield lambda text: file.write(text.encode("ascii"))
    except OSError as error:
        raise LockgateError(f"Cannot write {path}: {error.strerror}. Give another --output.") from None
