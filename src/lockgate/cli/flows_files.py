"""The `lockgate flows` commands that write a file: `import`, `export` and `new`."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from lockgate.cli.options import Options, shared
from lockgate.cli.screen import Screen, on_one_line
from lockgate.core.errors import UsageError, did_you_mean
from lockgate.core.files import output_file
from lockgate.core.text import visible
from lockgate.flows import Catalog, Flow, FlowHost
from lockgate.flows.export import to_python
from lockgate.flows.export.syntax import Names
from lockgate.flows.format import VERSION_KEY
from lockgate.flows.leaks import without_secrets
from lockgate.flows.local import host_for, key_for
from lockgate.flows.reading import read_file
from lockgate.flows.standing import StandingGrants
from lockgate.flows.templates import templates
from lockgate.journal.journal import Journal

if TYPE_CHECKING:
    from lockgate.compat.langflow import Imported

F = TypeVar("F", bound=Callable[..., Any])


def _writing(about: str, *, required: bool = False) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        command = shared("user", "tenant")(command)
        command = click.option("--force", is_flag=True, help="Replace a file that is there.")(command)
        path = click.Path(readable=False, path_type=Path)
        return click.option("-o", "--output", "out", metavar="OUT", type=path, required=required, help=about)(command)

    return decorate


@click.command("import")
@click.argument("file")
@_writing("The flow's new .json file. For an export of several flows, a folder.", required=True)
@click.pass_obj
def import_(screen: Screen, /, file: str, out: Path, force: bool, **given: Any) -> None:
    """Convert a Langflow export, or take in someone's flow. No code in it runs, and its keys are taken out."""
    from lockgate.compat.langflow import import_flow, import_flows
    from lockgate.compat.langflow.export import is_collection

    options, data = Options(**given), read_file(file)
    if isinstance(data, dict) and VERSION_KEY in data:
        files = {out: _adopted(Flow.from_data(data, name=file))}
    elif not is_collection(data):
        files = {out: import_flow(data, name=file)}
    else:
        files = _in_folder(out, import_flows(data, name=file))
    _write(screen, {path: each.flow.to_json() for path, each in files.items()}, force, options)
    reports = [{"file": str(path), **each.report.to_data()} for path, each in files.items()]
    if options.as_json:
        screen.out.json(reports[0] if len(reports) == 1 else _summed(reports))
        return
    for path, each in files.items():
        screen.out.lines(str(on_one_line(each.report)))
        screen.out.line()
        screen.out.line(("Wrote ", "bold"), f"{path}. See what it needs and can do with `lockgate flows check`.")


@click.command()
@click.argument("file")
@click.option("--format", "kind", type=click.Choice(["python", "json"]), help="Python, unless OUT ends in .json.")
@_writing("Write to this file, and not to stdout.")
@click.pass_obj
def export(screen: Screen, /, file: str, kind: str | None, out: Path | None, force: bool, **given: Any) -> None:
    """Write a flow as Python that does the same, or as JSON to share. Either names its secrets, and holds none."""
    options, (flow, leaks) = Options(**given), without_secrets(Flow.load(file))
    kind = kind or ("json" if out and out.suffix.lower() == ".json" else "python")
    with Journal("memory://") as nothing:  # An export carries no grants, so it looks up none.
        text = flow.to_json() if kind == "json" else to_python(flow, host=host_for(file, journal=nothing))
    if out:
        _write(screen, {out: text}, force, options)
    for leak in leaks:
        screen.err.line(("Left out: ", "yellow"), str(leak))
    if out and Path(key_for(out)).parent != Path(key_for(file)).parent and (local := _with_local_files(flow)):
        screen.err.line((f"These nodes now look for their files beside {out}: {', '.join(local)}.", "yellow"))
    if options.as_json:
        screen.out.json({"format": kind, "file": out, "text": None if out else text, "left_out": leaks})
    elif out:
        screen.err.line(f"Wrote {out}.")
    else:
        if isinstance(screen.out.stream, io.TextIOWrapper):
            screen.out.stream.reconfigure(encoding="utf-8")
        screen.out.write(visible(text, prose=True) if screen.out.isatty() else text)


@click.command()
@click.argument("template")
@_writing("The new file. The default is TEMPLATE.json.")
@click.pass_obj
def new(screen: Screen, /, template: str, out: Path | None, force: bool, **given: Any) -> None:
    """Start a flow from one of `lockgate flows templates`."""
    options, known = Options(**given), templates()
    if template not in known:
        fix = did_you_mean(template, known) or f" The templates are {', '.join(known)}."
        raise UsageError(f"There is no template {template!r}.{fix}")
    out = out or Path(f"{template}.json")
    _write(screen, {out: known[template].to_json()}, force, options)
    if options.as_json:
        screen.out.json({"template": template, "file": out})
    else:
        screen.out.line(("Wrote ", "bold"), f"{out}. See what it needs and can do with `lockgate flows check`.")


def _write(screen: Screen, files: dict[Path, str], force: bool, options: Options) -> None:
    """Write each file whole. What stood at its path leaves it no standing grant."""
    path = next(iter(files))
    try:
        for path, text in files.items():
            if path.is_dir():
                raise UsageError(f"{path} is a folder. Name a file, as in -o {path / 'flow.json'}.")
            if not force and path.is_file() and path.stat().st_size and not _holds(path, text.encode()):
                raise UsageError(f"{path} is there already. Give --force to replace it, or name another file.")
        with options.open_for_listing(None) as journal:
            user = options.who(journal)
            for path, text in files.items():
                if len(files) > 1:
                    path.parent.mkdir(exist_ok=True)
                with output_file(path, private=False) as file:
                    file.write(text.encode())
                    ended = StandingGrants(journal).saved(
                        key_for(path), None, host=FlowHost(), tenant=user.tenant, by=user
                    )
                if ended:
                    screen.err.line((f"The standing grants of {path} have ended: {', '.join(ended)}.", "yellow"))
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Check the path, or name another.") from None


def _holds(path: Path, data: bytes) -> bool:
    return path.stat().st_size == len(data) and path.read_bytes() == data


def _adopted(given: Flow) -> Imported:
    """A flow in Lockgate's own format, without its keys, and a report like that of any import."""
    from lockgate.compat.langflow import Entry, Imported, Report, Unconverted

    (flow, leaks), catalog = without_secrets(given), Catalog.installed()
    changes: dict[str | None, list[str]] = {}
    for leak in leaks:
        changes.setdefault(leak.node, []).append(f"A credential was taken out of its {leak.field or 'title'}.")
    placeholders = [
        Unconverted(node.id, str(node.values.get("original", "")), str(node.values.get("reason", "")))
        if node.type in catalog
        else Unconverted(node.id, node.type, "There is no such component here.")
        for node in flow.nodes
        if node.type == "placeholder" or node.type not in catalog
    ]
    kinds = {node.id: node.type if node.type in catalog else "placeholder" for node in flow.nodes}
    report = Report(
        name=flow.name,
        langflow_id=None,
        langflow_version=None,
        endpoint_name=None,
        edges_in=len(given.edges),
        edges_kept=len(flow.edges),
        edges_to_fix=[],
        nodes=[Entry(node.id, node.type, kinds[node.id], changes.get(node.id, [])) for node in flow.nodes],
        placeholders=placeholders,
        secrets=[],
    )
    return Imported(flow, report)


def _in_folder(out: Path, imported: Sequence[Imported]) -> dict[Path, Imported]:
    """A file for each flow, named for it."""
    if len(imported) == 1 and out.suffix.lower() == ".json":
        return {out: imported[0]}
    if out.suffix.lower() == ".json" or out.is_file():
        raise UsageError(f"The export holds {len(imported)} flows. Give -o a folder for them.")
    names = Names()
    return {out / f"{names.variable(each.flow.name)}.json": each for each in imported}


def _summed(reports: Sequence[dict[str, Any]]) -> dict[str, Any]:
    totals = {key: sum(report[key] for report in reports) for key in ("edges_in", "edges_kept")}
    return totals | {"placeholders": [each for report in reports for each in report["placeholders"]], "flows": reports}


def _with_local_files(flow: Flow) -> list[str]:
    return [node.id for node in flow.nodes if node.type == "sub_flow" or (node.type == "file" and node.values)]
