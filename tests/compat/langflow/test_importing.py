import json
import random

import pytest

from lockgate.compat.langflow import import_flow, import_flows, nodes
from lockgate.compat.langflow.rules import RULES
from lockgate.compat.langflow.stock import Stock, fingerprint, stock
from lockgate.flows import Flow, InvalidFlow, check
from lockgate.flows.catalog import Catalog
from lockgate.flows.format import MAX_NODES

from support.damage import ODD
from support.flows import compiled, host_of
from support.langflow import Field, export, group, imported, node, said, wires

CHAT = "ChatInput-1.message > Prompt-1.name; Prompt-1.prompt > ChatOutput-1.input_value"


def greeting(**more):
    return export(CHAT, node("Prompt-1", template="Hello, {name}!", name="", at=(10.4, "-7.6"), title="Greet"), **more)


def errors(flow):
    return [str(problem) for problem in check(flow, host=host_of()) if not problem.is_warning]


def test_a_flow_keeps_its_ids_titles_and_positions_and_runs():
    flow, report = import_flow(greeting(endpoint_name="greet", id="f-1", description="Says hello."))
    assert (flow.node("Prompt-1").title, flow.node("Prompt-1").at) == ("Greet", (10, -8))
    assert (flow.description, report.endpoint_name, report.langflow_id) == ("Says hello.", "greet", "f-1")
    assert compiled(Flow.from_json(flow.to_json())).run("Ada").output == "Hello, Ada!"


def test_the_report_says_what_was_mapped_changed_and_left():
    model = node("OpenAIModel-1", model_name="gpt-4o", seed=7, stream=True, json_mode=False)
    _, report = imported("Mine-1.text > OpenAIModel-1.input_value", model)
    data = json.loads(json.dumps(report.to_data()))
    assert (data["edges_in"], data["edges_kept"], data["secrets"]) == (1, 1, ["OPENAI_API_KEY"])
    assert data["placeholders"] == [{"id": "Mine-1", "original": "Mine", "reason": "No component here does its work."}]
    assert str(report).startswith("Test: 1 of 2 nodes mapped, 1 of 1 edges kept.")
    assert "OpenAIModel-1: OpenAIModel → model\n" in str(report)
    assert "Left out:\n  OpenAIModel-1: seed\n" in str(report)


def test_a_note_keeps_its_text_colour_and_size():
    body = {"description": "# Read me", "template": {"backgroundColor": "blue"}}
    note = {"id": "note-1", "type": "noteNode", "width": 300, "height": 90, "data": {"node": body}}
    [kept] = imported("", note).flow.nodes
    assert (kept.type, kept.values, kept.size) == ("note", {"text": "# Read me", "color": "blue"}, (300, 90))


def test_ids_that_are_not_valid_here_are_changed_and_stay_distinct():
    flow, report = imported("", node("Prompt Template-1"), node("Prompt-Template-1"), node("é" * 99 + "-1"))
    assert [each.id for each in flow.nodes] == ["Prompt-Template-1", "Prompt-Template-1-2", "1"]
    assert "Its id was 'Prompt Template-1'." in said(report, "Prompt-Template-1")


def test_a_bundles_key_names_the_same_type():
    assert imported("", node("ext:openai:OpenAIModelComponent@official-1")).flow.nodes[0].type == "model"


def test_each_rule_names_a_component_and_fields_that_it_has():
    for key, rule in RULES.items():
        cls = Catalog.installed()[rule.type]
        known = {*cls.model_fields, *cls.signature().ports.inputs, "text1", "text2"}
        assert {*rule.fields.values(), *rule.values} <= known, key


def test_nested_groups_are_flattened_and_their_fields_win():
    prompt = node("Prompt-1", template="{greeting}, {name}!", name="", greeting="Hello", at=(500, 500))
    fields = {"a": ("Prompt-1.name", ""), "b": ("Prompt-1.greeting", "Hi")}
    inner = group("Group-2", export("", prompt), at=(70, 70), outputs={"o": "Prompt-1.prompt"}, **fields)
    fields = {"x": ("Group-2.a", ""), "y": ("Group-2.b", "Ahoy")}
    outer = group("Group-1", export("", inner), at=(5, 6), outputs={"p": "Group-2.o"}, **fields)
    flow, report = imported("ChatInput-1.message > Group-1.x; Group-1.p > ChatOutput-1.input_value", outer)
    assert [(each.id, each.group) for each in flow.groups] == [("Group-1", None), ("Group-2", "Group-1")]
    assert (flow.node("Prompt-1").group, flow.node("Prompt-1").at) == ("Group-2", (5, 6))
    assert (compiled(flow).run("Ada").output, report.edges_kept) == ("Ahoy, Ada!", 2)


def test_copies_of_a_group_keep_their_own_nodes():
    def copy_of(id, text):
        inner = export("TextInput-1.text > Prompt-1.a", node("Prompt-1", template="<{a}>", a=""))
        inner["data"]["nodes"][1] = node("TextInput-1", input_value=text)
        return group(id, inner)

    edges = "Group-1.prompt > ChatOutput-1.input_value; Group-2.prompt > ChatOutput-1.input_value"
    flow, report = imported(edges, copy_of("Group-1", "one"), copy_of("Group-2", "two"))
    assert (compiled(flow).run().output, report.edges_in, report.edges_kept) == ("<one>\n\n<two>", 4, 4)


def test_an_unknown_node_keeps_its_edges_settings_and_source_which_never_runs(tmp_path):
    source = f"open({str(tmp_path / 'ran')!r}, 'w')"
    edges = """ChatInput-1.message > Mine-1.source; OpenAIModel-1.model_output > Mine-1.llm
               Mine-1.component_as_tool > Agent-1.tools; ChatInput-1.message > Agent-1.input_value"""
    flow, report = imported(edges, node("Mine-1", source=source, depth=3))
    values = flow.node("Mine-1").values
    assert (values["source"], values["settings"], report.edges_kept, report.edges_to_fix) == (
        source,
        {"depth": 3},
        4,
        [],
    )
    [problem] = errors(flow)
    assert problem.startswith("Mine-1: It is a placeholder for Mine.")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("made", "type", "words"),
    [
        (node("TextInput-1", source="stock()\r\n\r\n", edited=True), "text_input", ""),
        (node("CustomComponent-1", source="stock()", edited=True), "text_input", ""),
        (node("TextInput-1", source="changed()", edited=True), "placeholder", "was edited"),
        (node("TextInput-1", source="changed()", input_value="a"), "text_input", "not recognised"),
        (node("TextInput-1", source="changed()", shout=True), "placeholder", "nor was its 'shout'"),
    ],
)
def test_code_is_judged_by_its_hash_and_then_by_its_mark_and_its_fields(monkeypatch, made, type, words):
    table = Stock({fingerprint("stock()"): "textinput"}, frozenset(["input_value"]))
    monkeypatch.setattr(nodes, "stock", lambda: table)
    flow, report = imported("", made)
    assert flow.nodes[0].type == type
    assert words in str(report) if words else "Changed" not in str(report)


def test_code_that_was_changed_through_a_group_is_the_members_code():
    outer = group("Group-1", export("", node("Mine-1")), code_of=("Mine-1.code", "changed()"))
    assert imported("", outer).flow.node("Mine-1").values["source"] == "changed()"


def test_the_table_of_released_code_names_only_types_that_map():
    assert {"chatinput", "agent", "prompt"} <= {*stock().types.values()} <= RULES.keys()


def test_an_edge_between_kinds_that_do_not_fit_goes_through_a_converter():
    flow, report = imported("TextInput-1.text > Loop-1.data; TextInput-1.text > Loop-2.data")
    assert wires(flow) == {
        "TextInput-1.text > TextInput-1-table.input",
        "TextInput-1-table.table > Loop-1.items",
        "TextInput-1-table.table > Loop-2.items",
    }
    assert (report.edges_kept, errors(flow)) == (2, [])


def test_an_edge_with_no_port_or_no_node_stays_for_check_to_flag():
    data = export(f"{CHAT}; ChatInput-1.message > ChatOutput-1.session_id; Gone-1.text > ChatOutput-1.input_value")
    data["data"]["nodes"] = [*greeting()["data"]["nodes"]]
    flow, report = import_flow(data)
    assert report.edges_to_fix == ["ChatInput-1.message → ChatOutput-1.session_id", "Gone-1.text → ChatOutput-1.input"]
    assert (report.edges_kept, len(flow.edges)) == (4, 4)
    assert [edge in problem for edge, problem in zip(report.edges_to_fix, errors(flow), strict=True)] == [True, True]


def test_edges_with_only_handle_strings_and_no_output_names_are_read():
    data = export("OpenAIModel-1.x > Agent-1.llm; ChatInput-1.x > Agent-1.input_value")
    for link, kind in zip(data["data"]["edges"], ("BaseLanguageModel", "Text"), strict=True):
        end = link.pop("data")["targetHandle"] | {"type": kind}
        link |= {"sourceHandle": "{œbaseClassesœ:[œobjectœ]}", "targetHandle": json.dumps(end).replace('"', "œ")}
    assert wires(import_flow(data).flow) == {
        "OpenAIModel-1.model > Agent-1.model",
        "ChatInput-1.message > Agent-1.input",
    }


@pytest.mark.parametrize("wrap", [list, lambda flows: {"flows": flows}])
def test_a_project_gives_each_of_its_flows(wrap):
    project = wrap([greeting(), export("", node("Mine-1"), name="Part", is_component=True)])
    assert [each.flow.name for each in import_flows(project)] == ["Test", "Part"]
    with pytest.raises(InvalidFlow, match="holds several flows"):
        import_flow(project)


def test_a_flow_with_no_name_is_named_for_its_file():
    assert import_flows(greeting()["data"], name="in/My flow.json")[0].flow.name == "My flow"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("text", "not a JSON object"),
        ({"data": None}, "no list of nodes"),
        ({"lockgate_flow": 1}, "already one of Lockgate's"),
        ({"flows": []}, "does not hold a list"),
        ([greeting(), 3], "flow 2 in f.json is not a Langflow export"),
        (export("", node("A-1"), node("A-1")), "two nodes have the id 'A-1'"),
        ({"nodes": [{"id": "a"}]}, "'a' has no `data.node`"),
        ({"nodes": [], "edges": [{"source": "a"}]}, "an edge lacks"),
        ({"nodes": [{}] * (MAX_NODES + 1)}, "limit of 5,000 nodes"),
        (json.loads('{"data":' * 200 + "0" + "}" * 200), "nested more than"),
    ],
)
def test_what_is_not_an_export_is_refused_with_the_reason(data, words):
    with pytest.raises(InvalidFlow, match=words):
        import_flows(data, name="f.json")


def test_any_value_in_any_field_of_any_type_is_imported():
    chance = random.Random(0)
    fields = {name: Field(chance.choice(ODD)) for name in sorted(stock().names - {"code", "_type"})}
    keys = {id(rule): key for key, rule in RULES.items() if rule.type not in ("model", "embeddings") or "openai" in key}
    flow, _ = imported("", *(node(f"{key}-1", **fields) for key in keys.values()))
    assert len(flow.nodes) >= len(keys)
