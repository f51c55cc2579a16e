"""The tables in docs/components.md say what the components are today. A failure gives the row to paste."""

import json
import re

from lockgate.flows import Catalog
from lockgate.flows.describing import describe

ROW = re.compile(r"^\| `(\w+)` \|(?: [^|]* \|){4}$", re.MULTILINE)


def field(each):
    name = f"**`{each['name']}`**" if each.get("required") else f"`{each['name']}`"
    if choices := each.get("schema", {}).get("enum"):
        ordered = sorted(choices, key=lambda choice: choice != each["default"])
        return f"{name} ({', '.join(f'`{choice}`' for choice in ordered)})"
    if "schema" in each:
        return f"{name} (`{json.dumps(each['default'])}`)" if each["default"] else name
    return name if each["kind"] in ("text", "tools", each["name"]) else f"{name}: {each['kind']}"


def row(component):
    inputs, settings, outputs = (", ".join(map(field, component[side])) for side in ("inputs", "settings", "outputs"))
    return f"| `{component['type']}` | {component['summary']} | {inputs} | {settings} | {outputs} |"


def test_each_component_has_its_row_and_no_other_has_one(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "components.md").read_text(encoding="utf-8")
    written = sorted(found[0] for found in ROW.finditer(page))
    assert written == sorted(map(row, describe(Catalog.installed())))
