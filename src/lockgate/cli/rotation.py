"""The command that changes a journal's master key."""

from __future__ import annotations

import io
from typing import Any

import click

from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Screen


@click.command("rotate-key")
@click.option("--new-key-file", "file", type=click.File("rb"), help="A file with the new key, or - for stdin.")
@shared("user")
@click.pass_obj
def rotate_key(screen: Screen, /, file: io.BufferedReader | None, **given: Any) -> None:
    """Wrap the journal's keys with a new master key.

    A stored key is replaced by a new one. If the key is in LOCKGATE_KEY, give the new one in LOCKGATE_NEW_KEY.
    """
    options = Options(**given)
    with options.open_journal() as journal:
        place = journal.rotate_key(file.read() if file else None, by=options.who(journal))
    is_stored = place not in ("new_key=", "LOCKGATE_NEW_KEY")
    if options.as_json:
        screen.out.json({"rotated": True, "stored_in": place if is_stored else None})
    elif is_stored:
        screen.out.line(f"Rotated. The new key is in {place}; back it up.")
        screen.out.line("Earlier keys are kept beside it, for backups and for other journals.")
    else:
        screen.out.line("Rotated. Now put the new key in LOCKGATE_KEY, wherever this journal is used.")
