"""`lockgate memory`: what a user's long-term store holds, where it came from, and taking it back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, TypeVar

import click

from lockgate.cli.documents import fields_of, to_json
from lockgate.cli.failures import Exit
from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Channel, Screen, count
from lockgate.core.errors import Tampered, UsageError, did_you_mean
from lockgate.core.redaction.known import redact
from lockgate.core.store import Item, Namespace, Provenance
from lockgate.core.text import show_value
from lockgate.journal.journal import Journal
from lockgate.memory import Forgotten, JournalStore, RedisStore, Store
from lockgate.memory.redis_store import has_used_redis

F = TypeVar("F", bound=Callable[..., Any])

_GLANCE = 60

_redis = click.option("--redis", metavar="URL", help="The store is in this Redis.")


@click.group()
def memory() -> None:
    """See what is remembered about a user, and take it back.

    An item is named NAMESPACE/KEY, as `list` shows it. The key alone will do if no other item has it.
    """


def _scoped(command: F) -> F:
    return _redis(shared("user", "tenant")(command))


def _by_origin(command: F) -> F:
    command = click.option("--thread", metavar="ID", help="What this thread wrote.")(command)
    return click.option("--run", metavar="ID", help="What this run wrote, with its sub-agents.")(command)


@memory.command("list")
@_by_origin
@click.option("--tainted", is_flag=True, help="Only what was written after reading untrusted text.")
@_scoped
@click.pass_obj
def list_(
    screen: Screen, /, run: str | None, thread: str | None, tainted: bool, redis: str | None, **given: Any
) -> None:
    """List a user's items, the newest first."""
    options = Options(**given)
    with options.open_for_listing(screen) as journal:
        user = options.who(journal)
        redis = None if journal.url == "memory://" else redis
        with _store(journal, options, redis) as store:
            items = store.memories(run=run, thread=thread)
        elsewhere = _elsewhere(journal, options, redis)
    items = [item for item in items if not tainted or _about(item).labels.tainted]
    if options.as_json:
        screen.out.json([_document(item) for item in items])
    elif items:
        screen.out.table(("ITEM", "BY", "RUN", "TAINTED", "EXPIRES", "VALUE"), map(_row, items))
    else:
        which, where = "such " if run or thread or tainted else "", f" in {_place(redis)}" if elsewhere else ""
        screen.err.line(f"User {user.id} has no {which}memories{where}.")
    if elsewhere:
        screen.err.line(elsewhere)


@memory.command()
@click.argument("item")
@_scoped
@click.pass_obj
def show(screen: Screen, /, item: str, redis: str | None, **given: Any) -> None:
    """Show each version of an item whole, with where it came from."""
    options = Options(**given)
    with options.open_journal() as journal, _store(journal, options, redis) as store:
        versions = store.history(*_find(store, item, _elsewhere(journal, options, redis)))
    if options.as_json:
        return screen.out.json([_document(version) for version in versions])
    for number, version in enumerate(versions):
        if number:
            screen.out.line()
        _print_version(screen.out, version)
    return None


@memory.command()
@click.argument("item", required=False)
@_by_origin
@click.option("--all", "everything", is_flag=True, help="All of the user's items, and the key that seals them.")
@_scoped
@click.pass_obj
def forget(
    screen: Screen,
    /,
    item: str | None,
    run: str | None,
    thread: str | None,
    everything: bool,
    redis: str | None,
    **given: Any,
) -> Exit:
    """Remove for good an item, or all that a run or thread wrote. What those overwrote comes back."""
    if [item is not None, (run, thread) != (None, None), everything].count(True) != 1:
        raise click.UsageError("Name one item, or give --run or --thread, or --all.")
    options = Options(**given)
    with options.open_journal() as journal, _store(journal, options, redis) as store:
        if everything:
            return _clear(screen, options, journal, store, redis)
        elsewhere = _elsewhere(journal, options, redis)
        if item is not None:
            done = store.forget(*_find(store, item, elsewhere))
        elif not (done := store.forget_from(run=run, thread=thread)):
            fix = elsewhere or "`lockgate memory list` shows the runs."
            raise UsageError(f"Nothing in this user's store came from there. {fix}")
        _note(journal, options, "memory forgotten", run=run, thread=thread, items=len(done))
    _print_forgotten(screen, options, done)
    if elsewhere:
        screen.err.line(elsewhere)
    return Exit.OK


@memory.command()
@click.argument("item")
@click.option("--to", type=int, metavar="VERSION", help="The version to go back to, if not the one before.")
@_scoped
@click.pass_obj
def rollback(screen: Screen, /, item: str, to: int | None, redis: str | None, **given: Any) -> None:
    """Bring back an earlier version of an item, and remove the later ones for good."""
    options = Options(**given)
    with options.open_journal() as journal, _store(journal, options, redis) as store:
        restored = store.rollback(*_find(store, item, _elsewhere(journal, options, redis)), to=to)
        _note(journal, options, "memory rolled back", version=_about(restored).version)
    said = (
        f"{_name(restored.namespace, restored.key)} is back at version {_about(restored).version}: {_value(restored)}"
    )
    _say(screen, options, _document(restored), said)


@memory.command()
@_redis
@shared()
@click.pass_obj
def sweep(screen: Screen, /, redis: str | None, **given: Any) -> None:
    """Remove every user's expired items and versions now."""
    options = Options(**given)
    with options.open_journal() as journal, _store(journal, options, redis) as store:
        removed = store.sweep()
    _say(screen, options, {"removed": removed}, f"Removed {count(removed, 'expired item')}.")


@contextmanager
def _store(journal: Journal, options: Options, redis: str | None) -> Iterator[Store]:
    if redis is None:
        yield JournalStore(journal).of(options.who(journal))
        return
    with RedisStore(redis, journal=journal) as store:
        yield store.of(options.who(journal))


def _place(redis: str | None) -> str:
    return "the journal" if redis is None else "this Redis"


def _size(store: Store) -> int | None:
    """How many items there are, unless they are damaged."""
    with suppress(Tampered):
        return len(store.memories())
    return None


def _memories(size: int | None) -> str:
    return "damaged memories" if size is None else "1 memory" if size == 1 else f"{size:,} memories"


def _elsewhere(journal: Journal, options: Options, redis: str | None) -> str | None:
    """What to say if the user has a store that this command does not reach."""
    user = options.who(journal)
    if redis is None:
        said = f"User {user.id} also has a store in Redis. To reach it, repeat this with --redis URL."
        return said if has_used_redis(journal, user) else None
    size = _size(JournalStore(journal).of(user))
    said = f"User {user.id} also has {_memories(size)} in the journal. To reach that store, leave out --redis."
    return None if size == 0 else said


def _clear(screen: Screen, options: Options, journal: Journal, store: Store, redis: str | None) -> Exit:
    """Empty one store. It fails while another is left, so that a script cannot take the user for forgotten."""
    size = _size(store)
    store.clear()
    _note(journal, options, "memory cleared")
    elsewhere = _elsewhere(journal, options, redis)
    said = f"Forgot {_memories(size)} of {options.who(journal).id} in {_place(redis)}."
    _say(screen, options, {"cleared": elsewhere is None, "removed": size}, said)
    if elsewhere:
        screen.error(f"Not all is forgotten. {elsewhere}")
    return Exit.ERROR if elsewhere else Exit.OK


def _name(namespace: Namespace, key: str) -> str:
    """A name that can be typed back, whatever a model put in the key, and that no other item has."""
    return "/".join("".join(map(_typable, part)) for part in (*namespace, key))


def _typable(char: str) -> str:
    if char in "%/\\" or (char != " " and show_value(char) != f'"{char}"') or (char.isspace() and char != " "):
        return "".join(f"%{byte:02X}" for byte in char.encode(errors="surrogatepass"))
    return char


def _find(store: Store, name: str, elsewhere: str | None) -> tuple[Namespace, str]:
    """The item with this name or key, either as it is listed or as it was written."""
    known = {_name(item.namespace, item.key): (item.namespace, item.key) for item in store.memories()}
    if name in known:
        return known[name]
    matches = [
        whole
        for whole, (namespace, key) in known.items()
        if name in (key, whole.rpartition("/")[2], "/".join([*namespace, key]))
    ]
    if len(matches) > 1:
        raise UsageError(f"Several items have the key {name!r}: {', '.join(matches)}. Give the whole name.")
    if not matches:
        fix = elsewhere or "See `lockgate memory list`."
        raise UsageError(f"This user has no item {name!r}.{did_you_mean(name, known)} {fix}")
    return known[matches[0]]


def _note(journal: Journal, options: Options, event: str, **facts: Any) -> None:
    """The journal's own log cannot be erased, so it gets no key and no text."""
    user = options.who(journal)
    journal.note(event, user=user.id, tenant=user.tenant, **{k: v for k, v in facts.items() if v is not None})


def _about(item: Item) -> Provenance:
    assert item.provenance is not None
    return item.provenance


def _document(item: Item) -> dict[str, Any]:
    about = _about(item)
    return (
        {"name": _name(item.namespace, item.key)} | item.dict() | fields_of(about) | {"labels": about.labels._asdict()}
    )


def _value(item: Item) -> str:
    if _about(item).is_forgotten:
        return "(forgotten by the model)"
    return show_value(to_json(item.value["text"] if item.value.keys() == {"text"} else item.value))


def _row(item: Item) -> tuple[str, ...]:
    about, value = _about(item), redact(_value(item))
    glance = value if len(value) <= _GLANCE else f"{value[: _GLANCE - 3]}..."
    tainted = "yes" if about.labels.tainted else "no"
    return _name(item.namespace, item.key), about.author, about.run or "-", tainted, _when(about.expires_at), glance


def _when(time: datetime | None) -> str:
    return "never" if time is None else f"{time.astimezone():%Y-%m-%d %H:%M}"


def _print_version(out: Channel, item: Item) -> None:
    about = _about(item)
    out.line((f"{_name(item.namespace, item.key)}, version {about.version}", "bold"))
    facts = {
        "value": _value(item),
        "by": f"{about.author}, at {_when(item.updated_at)}",
        "from": about.run and f"run {about.run} of thread {about.thread}, in {about.agent}",
        "tainted": ", ".join(about.labels.tainted) or "no",
        "private": ", ".join(about.labels.private) or "no",
        "expires": _when(about.expires_at),
    }
    for label, text in facts.items():
        if text:
            out.line((f"  {label:<10}", "dim"), text)


def _print_forgotten(screen: Screen, options: Options, done: Forgotten) -> None:
    names = {kind: [_name(*address) for address in addresses] for kind, addresses in fields_of(done).items()}
    if options.as_json:
        return screen.out.json(names)
    verbs = {"removed": "Removed", "restored": "Restored the earlier", "trimmed": "Removed old versions of"}
    for kind, verb in verbs.items():
        for name in names[kind]:
            screen.out.line(f"{verb} {name}")
    return None


def _say(screen: Screen, options: Options, document: object, line: str) -> None:
    screen.out.json(document) if options.as_json else screen.out.line(line)
