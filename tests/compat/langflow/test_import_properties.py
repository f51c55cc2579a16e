"""A damaged export is imported with every edge, or refused with the reason."""

import copy
import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from lockgate import UsageError
from lockgate.compat.langflow import import_flow, translate_tweaks
from lockgate.compat.langflow.rules import RULES
from lockgate.compat.langflow.stock import stock
from lockgate.compat.langflow.templates import if_name, rewritten
from lockgate.flows import Flow, InvalidFlow, check
from lockgate.flows.templating import fill

from support.damage import JUNK, damage, one_of
from support.flows import host_of
from support.langflow import OUTPUTS, Field, export, group, node
from support.properties import fuzzed

GREETING = export(
    "ChatInput-1.message > Prompt-1.name; Prompt-1.prompt > ChatOutput-1.input_value",
    node("Prompt-1", template="Hello, {name}!", name=""),
)
GROUPED = export(
    "Group-1.o > Mine-1.a; ChatInput-2.message > Group-1.a",
    group("Group-1", GREETING, outputs={"o": "Prompt-1.prompt"}, a=("Prompt-1.name", "x")),
)
TYPES = [*{(rule.type, getattr(rule.adapt, "func", rule.adapt)): key for key, rule in RULES.items()}.values()]
FIELDS = sorted(stock().names - {"code", "_type"})
READ = """api_key base_url chunk_size data decisions file_format headers max_depth mcp_server message mode model
model_name n_messages operator output_schema path provider separator template tools_metadata""".split()  # noqa: SIM905


@st.composite
def exports(draw):
    """A few nodes of types that map, with junk in their fields and any edges; or a group. Either may be damaged."""
    if is_group := draw(st.integers(0, 3)) == 0:
        data = copy.deepcopy(GROUPED)
    else:
        types = draw(st.lists(st.sampled_from(TYPES), min_size=1, max_size=3))
        names = {f"{type}-{at}": st.sampled_from([*RULES[type].fields, *READ]) for at, type in enumerate(types)}
        fields = st.builds(Field, JUNK, load_from_db=st.sampled_from([False] * 5 + [True]), tool_mode=st.booleans())
        nodes = [node(id, **draw(st.dictionaries(name, fields, max_size=6))) for id, name in names.items()]
        edges = []
        for _ in range(draw(st.integers(0, 3))):
            source, target = one_of(draw, [*names]), one_of(draw, [*names])
            edges.append(f"{source}.{one_of(draw, ['text', *OUTPUTS])} > {target}.{draw(names[target])}")
        data = export(";".join(edges), *nodes)
    for _ in range(draw(st.integers(is_group, 2))):
        damage(draw, data)
    return data


def imports_whole(data, journal):
    try:
        flow, report = import_flow(data)
    except InvalidFlow:
        return None
    assert report.edges_kept == report.edges_in
    assert Flow.from_json(flow.to_json()) == flow
    assert json.loads(json.dumps(report.to_data()))["name"] in str(report)
    assert not [
        each for each in check(flow, host=host_of(), journal=journal) if "There is a credential" in each.message
    ]
    return flow


@fuzzed(30)
@given(exports(), st.sampled_from(READ) | st.sampled_from(FIELDS), JUNK)
def test_an_export_is_imported_whole_or_refused_and_so_is_a_tweak(journal, data, field, value):
    if flow := imports_whole(data, journal):
        for tweaks in ({field: value}, *({each.id: {field: value}} for each in flow.nodes[:2])):
            with suppress(UsageError):
                assert translate_tweaks(flow, tweaks).keys() <= {each.id for each in flow.nodes}


@fuzzed(40)
@given(st.lists(st.sampled_from(["{{", "}}", "{a}", "{b}", "a", " ", "\n", '"']), max_size=8).map("".join))
def test_a_rewritten_template_gives_what_pythons_format_does(template):
    assert fill(rewritten(template, if_name), str.upper) == template.format(a="A", b="B")
