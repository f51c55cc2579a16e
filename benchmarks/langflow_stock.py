"""Writes the table by which an import tells Langflow's own code from edited code.

    python benchmarks/langflow_stock.py FOLDER

FOLDER holds released wheels of `langflow-base` and `lfx`, as from `pip download --no-deps -d FOLDER lfx==1.13.0`.
What they have is added to the table: a short hash of each component that an import maps, and its fields' names.
Nothing in a wheel is run. See docs/langflow.md.
"""

import ast
import json
import re
import sys
import warnings
import zipfile
from pathlib import Path

from lockgate.compat.langflow import stock
from lockgate.compat.langflow.rules import RULES, key_of

TABLE = Path(stock.__file__).with_name("stock.json")


def components_in(wheel):
    """The type, the source and the names of the fields and outputs of each component in a wheel."""
    with zipfile.ZipFile(wheel) as archive:
        for path in archive.namelist():
            if path.endswith("component_index.json"):
                for _, group in json.loads(archive.read(path))["entries"]:
                    yield from (saved(type, body) for type, body in group.items())
            elif re.search(r"starter_projects/.*\.json$", path):
                nodes = [node["data"] for node in json.loads(archive.read(path))["data"]["nodes"]]
                yield from (saved(n.get("type", ""), n["node"]) for n in nodes if not n["node"].get("edited"))
            elif re.search(r"/components/.*\.py$", path):
                yield from written(archive.read(path).decode())


def saved(type, body):
    template = body["template"]
    variables = [name for names in (body.get("custom_fields") or {}).values() for name in names or ()]
    names = [*(name for name in template if name not in variables), *(o["name"] for o in body.get("outputs", ()))]
    is_made = getattr(RULES.get(key_of(type)), "type", "") in ("prompt", "mcp_tools")
    return type, template.get("code", {}).get("value", ""), [] if is_made else names


def written(source):
    types = re.findall(r'^    name(?:: str)? = "(.+)"', source, re.M) + re.findall(r"^class (\w+)", source, re.M)
    for type in [type for type in types if key_of(type) in RULES][:1]:
        with warnings.catch_warnings(action="ignore"):
            named = [
                node.value
                for node in ast.walk(ast.parse(source))
                if getattr(node, "arg", "") == "name" and hasattr(node, "value")
            ]
        yield type, source, [n.value for n in named if isinstance(n, ast.Constant) and str(n.value).isidentifier()]


def main(folder):
    table = json.loads(TABLE.read_text())
    sources, names = {key: {*marks.split()} for key, marks in table["sources"].items()}, {*table["names"].split()}
    releases = {*table.get("releases", "").split()}
    for wheel in sorted(Path(folder).glob("*.whl")):
        releases.add("==".join(wheel.name.split("-")[:2]))
        for type, source, found in components_in(wheel):
            if key_of(type) in RULES and source:
                sources.setdefault(key_of(type), set()).add(stock.fingerprint(source))
                names.update(found)
    joined = {key: " ".join(sorted(sources[key])) for key in sorted(sources)}
    table = {"releases": " ".join(sorted(releases)), "names": " ".join(sorted(names)), "sources": joined}
    TABLE.write_text(json.dumps(table, indent=1) + "\n")
    print(f"{sum(map(len, sources.values()))} sources of {len(sources)} types, from {len(releases)} wheels")


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
