"""Components as JSON."""

import json
from typing import Annotated

import pytest

from lockgate.flows import Component, Form, InvalidFlow, SecretName
from lockgate.flows.catalog import Catalog
from lockgate.flows.describing import describe, describe_node
from lockgate.flows.ports import Port, Ports

from support.flows import mailer


def named(fields):
    return {field["name"]: field for field in fields}


def test_every_component_is_described_in_json_with_a_summary():
    described = describe(Catalog.installed())
    assert json.loads(json.dumps(described)) == described
    assert sorted(each["type"] for each in described) == sorted(Catalog.installed())
    assert all(each["summary"] and each["title"] for each in described)


def test_a_setting_has_what_a_form_needs():
    settings = named(describe_node("split_text", {}, Catalog.installed())["settings"])
    assert settings["size"] == {
        "name": "size",
        "title": "Size",
        "help": "The most characters in a chunk.",
        "advanced": False,
        "tweakable": True,
        "schema": {"type": "integer", "minimum": 10},
        "widget": "number",
        "required": False,
        "default": 1000,
        "destination": False,
    }
    assert settings["separator"]["advanced"]


@pytest.mark.parametrize(
    ("type", "name", "widget"),
    [
        ("if_else", "test", "choice"),
        ("if_else", "case_sensitive", "switch"),
        ("human_input", "choices", "list"),
        ("agent", "columns", "json"),
        ("model", "temperature", "number"),
        ("prompt", "template", "template"),
        ("agent", "model", "model"),
        ("agent", "tools", None),
    ],
)
def test_widgets_follow_from_types(type, name, widget):
    described = describe_node(type, {}, Catalog.installed())
    assert named(described["settings"] + described["inputs"])[name]["widget"] == widget


def test_an_action_shows_its_effect_and_its_guarded_destination():
    [mail] = describe(Catalog([mailer()[0]]))
    assert mail["effects"] == ["send"]
    facts = [(port["name"], port["destination"], port["tweakable"], port["required"]) for port in mail["inputs"]]
    assert facts == [("to", True, False, True), ("body", False, True, True)]
    assert [(port["name"], port["kind"]) for port in mail["outputs"]] == [("text", "text"), ("tool", "tools")]


def test_a_node_has_the_ports_that_its_values_add():
    described = describe_node("prompt", {"template": "{a} {b}"}, Catalog.installed())
    assert ([*named(described["inputs"])], described["ports_vary"], described["problem"]) == (["a", "b"], True, None)


def test_values_that_do_not_fit_still_give_a_form_and_name_the_field():
    described = describe_node("split_text", {"size": 1}, Catalog.installed())
    assert (described["problem"]["field"], len(described["settings"])) == ("size", 4)


def test_a_component_whose_ports_need_a_required_setting_is_described_without_them():
    class Fan(Component):
        """Fans out."""

        type = "acme.fan_api"
        ways: Annotated[int, Form("How many.")]
        key: SecretName = ""

        def more_ports(self):
            return Ports({}, {f"o{n}": Port(f"o{n}", "text") for n in range(self.ways)})

    [fan] = describe(catalog := Catalog([Fan]))
    assert (fan["title"], fan["outputs"]) == ("Fan API", [])
    assert [(s["required"], s["widget"], s["tweakable"]) for s in fan["settings"]] == [
        (True, "number", True),
        (False, "secret", False),
    ]
    assert [*named(describe_node(Fan.type, {"ways": 2}, catalog)["outputs"])] == ["o0", "o1"]


def test_a_card_is_whole_before_any_setting_is_filled_in():
    cards = {each["type"]: each for each in describe(Catalog.installed())}
    assert ([*named(cards["custom"]["outputs"])], cards["sql"]["effects"]) == (["tool"], ["read"])


def test_an_unknown_type_gets_a_suggestion():
    with pytest.raises(InvalidFlow, match=r"no component 'promt'.*prompt"):
        describe_node("promt", {}, Catalog.installed())
