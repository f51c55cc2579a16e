"""`lockgate flows run`."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from lockgate.cli import reading
from lockgate.cli.failures import Exit
from lockgate.cli.flow_target import components_of
from lockgate.cli.options import RESUMING, Options, shared
from lockgate.cli.screen import Screen
from lockgate.cli.session import open_session
from lockgate.cli.target import is_flow_file
from lockgate.core import attachments
from lockgate.core.attachments import Attachment
from lockgate.core.errors import UsageError
from lockgate.core.messages import Message
from lockgate.flows import Catalog, CompiledFlow, Flow, InvalidFlow
from lockgate.flows.components import ChatInput, Webhook
from lockgate.flows.documents import as_attachment
from lockgate.flows.reading import MAX_BYTES, read_file, read_json
from lockgate.flows.wiring import Misfit, configure


@click.command()
@click.argument("file")
@click.argument("message", required=False)
@click.option("--set", "settings", metavar="NODE.FIELD=VALUE", multiple=True, help="For this run. Repeatable.")
@click.option("--payload", metavar="JSON|@FILE|-", help="What its webhook nodes give. It is untrusted.")
@click.option("--thread", metavar="ID", help="The conversation to start or continue.")
@click.option("--dry-run", is_flag=True, help="Make only the calls that read, and list the others.")
@shared(*RESUMING)
@click.pass_obj
def run(
    screen: Screen,
    /,
    file: str,
    message: str | None,
    settings: Sequence[str],
    payload: str | None,
    thread: str | None,
    dry_run: bool,
    **given: Any,
) -> Exit:
    """Run a flow, and print its outputs.

    FILE is its .json file, or an export, as in app.py:flow. A MESSAGE of - is read from stdin. --model serves the
    nodes that name none. --file goes to the flow's file node, or else is attached to the message.
    """
    options, target = Options(**given), f"{file}:flow" if file.endswith(".py") else file
    if message == payload == "-":
        raise click.UsageError("Only one of MESSAGE and --payload can be read from stdin.")
    document = Flow.load(target) if is_flow_file(target) or ":" not in target else None
    tweaks, attached = _tweaks(document, settings), options.files
    if document and options.files and (node := _file_node(document)):
        tweaks.setdefault(node, {})["path"] = "\n".join(options.files)
        attached = ()
    options = replace(options, files=()) if attached else options
    sent, files = _payload(payload), tuple(map(_attachment, attached))
    with open_session(screen, target, thread, options, tweaks=tweaks) as session:
        if not isinstance(flow := session.agent, CompiledFlow):
            raise UsageError(f"{target} is an agent. Run it with `lockgate run`.")
        text = _message(flow, message, may_be_piped=payload is None)
        _note_unused(screen, flow, options, bool(text or files), payload is not None, tweaks)
        prompt = Message("user", text, attachments=files) if text or files else ()
        code = session.send(prompt, dry_run=dry_run, payload=sent, tweaks=tweaks)
        if code is Exit.OK and not dry_run and not flow.get(session.thread, user=session.owner).outputs:
            _note_silence(screen, flow)
        if code is Exit.OK and thread is None and text:
            session.offer_thread()
        return code


def _tweaks(flow: Flow | None, settings: Sequence[str]) -> dict[str, dict[str, Any]]:
    tweaks: dict[str, dict[str, Any]] = {}
    for setting in map(reading.argument, settings):
        place, equals, text = setting.partition("=")
        id, _, field = place.partition(".")
        if not (equals and id and field):
            raise click.UsageError("--set takes NODE.FIELD=VALUE, as in --set agent.instructions='Be brief.'")
        tweaks.setdefault(id, {})[field] = _value(flow, id, field, text) if flow else text
    return tweaks


def _value(flow: Flow, id: str, field: str, text: str) -> Any:
    """The text itself if the field takes that, and else the JSON that it spells."""
    node = flow.node(id)
    if (cls := Catalog.installed().get(node.type)) is not None:
        try:
            configure(cls, id, node.values | {field: text})
        except Misfit:
            with suppress(InvalidFlow):  # The run says what the field takes.
                return read_json(text)
    return text


def _file_node(flow: Flow) -> str | None:
    """The node that --file is for, unless a node takes attachments."""
    ids = {node.id for node in flow.nodes if node.type == "file"}
    fed = [edge for edge in flow.edges if edge.target in ids]
    if any(edge.input == "message" for edge in fed):
        return None
    free = sorted(ids - {edge.target for edge in fed})
    if len(free) > 1:
        raise UsageError(
            f"The flow has several file nodes: {', '.join(free)}. Put each file in its folder, and give "
            f"--set {free[0]}.path=NAME."
        )
    return free[0] if free else None


def _attachment(path: str) -> Attachment:
    try:
        return Attachment.from_path(path)
    except UsageError:
        if not (file := Path(path).expanduser()).is_file() or file.stat().st_size > attachments.MAX_BYTES:
            raise
    return as_attachment(file.read_bytes(), file.name)


def _payload(given: str | None) -> Any:
    if given is None:
        return None
    if given.startswith("@"):
        return read_file(os.path.expanduser(given[1:]))
    if given == "-":
        return read_json(sys.stdin.buffer.read(MAX_BYTES + 1), "The payload")
    try:
        return read_json(reading.argument(given))
    except InvalidFlow:
        raise click.UsageError("""--payload is not JSON. Quote it, as in '{"id": 7}', or give @FILE.""") from None


def _message(flow: CompiledFlow, given: str | None, may_be_piped: bool) -> str:
    needs_one = any(isinstance(each, ChatInput) and not each.text for each in components_of(flow))
    if given == "-" or (given is None and needs_one and may_be_piped and not sys.stdin.isatty()):
        return "\n".join(reading.piped_lines())
    return reading.argument(given or "")


def _note_silence(screen: Screen, flow: CompiledFlow) -> None:
    ends = [each.id for each in components_of(flow) if each.category == "output"]
    why = f"Nothing reached {', '.join(ends)}, since a branch was not taken." if ends else "It has no output node."
    screen.err.line((f"The flow is done, and gave no output. {why}", "yellow"))


def _note_unused(
    screen: Screen, flow: CompiledFlow, options: Options, has_message: bool, has_payload: bool, tweaks: dict[str, Any]
) -> None:
    """What was given and has no effect would otherwise go unnoticed."""
    kinds, notes = {each.__class__ for each in components_of(flow)}, []
    if has_message and ChatInput not in kinds:
        notes.append("The flow has no chat input, so no node reads the message. For a text input, use --set.")
    if has_payload and Webhook not in kinds:
        notes.append("The flow has no webhook node, so no node reads the payload.")
    parts = flow.wiring.active.items() if flow.wiring and options.model else ()
    if own := [id for id, part in parts if part.typed.get("model") and "model" not in tweaks.get(id, {})]:
        notes.append(
            f"These nodes keep their own model: {', '.join(own)}. To change one, give --set {own[0]}.model=NAME."
        )
    for note in notes:
        screen.err.line((note, "yellow"))
