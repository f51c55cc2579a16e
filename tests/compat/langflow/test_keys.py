import json

import pytest

from support.langflow import Field, export, group, imported, node, said

KEY = "Zq81mPx04LwTe7"


def everything(result):
    return result.flow.to_json() + json.dumps(result.report.to_data()) + str(result.report)


@pytest.mark.parametrize(
    "made",
    [
        node("OpenAIModel-1", model_name="m", api_key=Field(KEY, password=True)),
        node("OpenAIModel-1", model_name="m", api_key=Field(KEY, password=True, load_from_db=True)),
        node("TavilySearchComponent-1", api_key=Field(KEY, load_from_db=True)),
        node("SQLComponent-1", database_url=f"postgresql://me:{KEY}@db/x"),
        node("APIRequest-1", url_input="https://a.test", headers=[{"key": "X-Api-Key", "value": KEY}]),
        node("APIRequest-1", url_input="https://a.test", headers={"X-Mine": f"Bearer {KEY}"}),
        node("APIRequest-1", url_input=f"https://a.test/?api_key={KEY}"),
        node("Mine-1", pin=Field(KEY, password=True), source=f"use({KEY!r})"),
        node("Mine-1", env={"config": {"SERVICE_TOKEN": KEY}}),
        node("Mine-1", source=f"api_key = {KEY!r}"),
    ],
)
def test_a_key_is_nowhere_in_the_flow_or_the_report_which_says_so(made):
    result = imported("", made)
    assert KEY not in everything(result)
    assert "taken out" in said(result.report, made["id"])


def test_a_key_is_also_taken_out_of_the_other_places_where_it_was_pasted():
    model = node("OpenAIModel-1", api_key=Field(KEY, password=True), title=KEY)
    result = imported("", model, node("TextInput-1", input_value=f"Use {KEY} here"), name=f"A {KEY}", description=KEY)
    assert KEY not in everything(result)
    assert result.flow.node("TextInput-1").values == {"text": "Use [REDACTED:key] here"}


def test_a_key_that_a_groups_field_overrides_is_taken_out_too():
    inner = export("", node("Mine-1", pin=Field(KEY, password=True), source=f"use({KEY!r})"))
    assert KEY not in everything(imported("", group("Group-1", inner, a=("Mine-1.pin", ""))))


def test_a_short_password_goes_and_a_word_that_stood_in_for_one_stays_elsewhere():
    flow, _ = imported(
        "", node("Mine-1", password="abc", token="password"), node("TextInput-1", input_value="password")
    )
    assert flow.node("Mine-1").values["settings"] == {"password": "[REDACTED:key]", "token": "[REDACTED:key]"}
    assert flow.node("TextInput-1").values == {"text": "password"}


def test_a_global_variable_names_a_secret():
    database = node("SQLComponent-1", database_url=Field("Sales DB", load_from_db=True))
    model = node("OpenAIModel-1", model_name="m", api_key=Field("work_key", load_from_db=True))
    flow, report = imported("", database, model, node("TextInput-1", input_value=Field("CITY", load_from_db=True)))
    assert (flow.nodes[0].values, report.secrets) == ({"database": "Sales_DB"}, ["OPENAI_API_KEY", "Sales_DB"])
    assert "where it was the global variable work_key" in said(report, "OpenAIModel-1")
    assert flow.node("TextInput-1").values == {}
    assert "the global variable CITY" in said(report, "TextInput-1")


def test_a_request_with_a_key_keeps_its_url_even_as_a_tool():
    url, headers = Field("https://a.test/x", tool_mode=True), [{"key": "Authorization", "value": f"Bearer {KEY}"}]
    flow, _ = imported(
        "APIRequest-1.component_as_tool > Agent-1.tools", node("APIRequest-1", url_input=url, headers=headers)
    )
    assert flow.nodes[0].values == {"key": "APIREQUEST_1_KEY", "url": "https://a.test/x"}
