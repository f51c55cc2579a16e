import pytest

from lockgate.flows import Flow, Group, InvalidFlow, check, compile_flow
from lockgate.flows.leaks import cleaned, without_secrets

from support.flows import flow_of, host_of

KEY = "sk-" + "a1B2" * 8
PLAIN = "Zq7mXw2Lp9Rt4Vb8Nc3K"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"Use {KEY} for it.", KEY),
        ("postgresql://ann:hunter@db.example.com/shop", "hunter"),
        ("postgresql://ann:hun@ter@db.example.com/shop", "ter@"),
        ("mysql+pymysql://ann:hun/t#er@db/shop", "hun/t#er"),
        ("redis://:hunter@cache:6379/0", "hunter"),
        (f"https://{PLAIN}@git.example.com/a.git", PLAIN),
        ("host=db user=ann password=hunter dbname=shop", "hunter"),
        ("Server=db;Uid=ann;Pwd={hun;ter};Port=1", "ter"),
        ("https://api.example.com/v1?q=1&api_key=hunter#top", "hunter"),
        (f"https://maps.example.com/?key={PLAIN}", PLAIN),
        (f"https://s3.example.com/f?X-Amz-Signature={PLAIN}", PLAIN),
        (f"İİ curl -H 'X-API-Key: {PLAIN}'", PLAIN[:3]),
        ("Authorization: Basic YWxhZGRpbjpvcGVu", "YWxhZGRpbjpvcGVu"),
        (f"Send Bearer {PLAIN} with it.", PLAIN),
        ('API_KEY: str = "hunter"', "hunter"),
        ("os.environ['DB_PASSWORD'] = 'hunter'", "hunter"),
        ('{"client_secret": "hunter"}', "hunter"),
    ],
)
def test_a_credential_in_a_text_gives_way_to_a_marker_once(text, secret):
    assert secret not in (clean := cleaned(text))
    assert "[REDACTED:" in clean
    assert cleaned(clean) == clean


@pytest.mark.parametrize(
    "text",
    [
        "Never tell anyone the password. A token: something that the model counts.",
        "postgresql://ann@db:5432/shop and https://example.com:8080/users/ann@example.com",
        "postgresql://{user}:{password}@db/shop or mysql://user:password@host/db or redis://:${REDIS}@cache",
        "https://api.example.com/?api_key={key}&page_token=CAoQAA1234&key=name&token=YOUR_TOKEN",
        "Authorization: Bearer <token>",
        "connect(password=self.password, token=get_token2(), api_key=os.environ['KEY1'])",
        'api_key = "OPENAI_API_KEY"; max_tokens = "1000"; secret = "sk-..."',
    ],
)
def test_text_about_credentials_is_left_alone(text):
    assert cleaned(text) is text


def test_a_value_is_known_by_its_name_however_it_is_kept():
    kept = {
        "headers": {"X-Api-Key": "hunter", "Accept": "text/html"},
        "rows": [{"key": "Authorization", "value": "Bearer hunter"}, ["Cookie", "id=hunter"]],
        "password": {"type": "str", "value": "hunter"},
        KEY: 1,
    }
    said = str(cleaned(kept))
    assert ("hunter" in said, KEY in said, "text/html" in said) == (False, False, True)


def test_a_flow_with_a_password_and_a_database_url_is_exported_with_references_only():
    url = "postgresql://ann:hunter2@db.example.com/shop"
    old = {"original": "Mailer", "settings": {"password": "hunter2"}, "source": f"URL = '{url}'"}
    flow = flow_of(
        "db.table > old.api_key",
        db=("sql", {"database": url, "query": "SELECT 1"}),
        old=("placeholder", old | {"inputs": {"api_key": "text"}}),
        gone=("acme.mail", {"password": "hunter2"}),
        note=("note", {"text": f"Connect to {url}"}),
    )
    titled = flow.nodes[0].but(title=url)
    flow = flow.but(description=url, groups=[Group(id="g", title=url)], nodes=[titled, *flow.nodes[1:]])
    clean, problems = without_secrets(flow)
    assert "hunter2" not in clean.to_json() + str(problems)
    assert clean.node("db").values == {"database": "db_database", "query": "SELECT 1"}
    assert (clean.edges, clean.node("old").values["inputs"]) == (flow.edges, {"api_key": "text"})
    assert {problem.node for problem in problems} == {"db", "old", "gone", "note", None}
    assert without_secrets(Flow.from_json(clean.to_json())) == (clean, [])


@pytest.mark.parametrize("pasted", [KEY, PLAIN, "hunter 2!", "0f8fad5b-d9cb-469f-a165-70867728950e"])
def test_a_key_that_is_pasted_for_a_name_stops_a_run_and_is_not_repeated(pasted):
    node = ("api_request", {"url": "https://api.example.com", "key": pasted})
    flow = flow_of("api.text > out.input", api=node, out="text_output")
    [problem] = check(flow, host=host_of())
    assert (problem.node, problem.field, problem.is_warning) == ("api", "key", False)
    assert "lockgate secrets set api_key" in problem.message
    with pytest.raises(InvalidFlow, match="seems to hold the secret itself") as refusal:
        compile_flow(flow, host=host_of())
    assert pasted not in problem.message + str(refusal.value)


@pytest.mark.parametrize("name", ["shop", "OPENAI_API_KEY", "prod-db.2024", "TavilySearchComponent-a1B2c_api_key", ""])
def test_the_name_of_a_secret_is_kept(name):
    flow = flow_of(db=("sql", {"database": name}))
    assert without_secrets(flow) == (flow, [])


def test_a_marker_that_was_left_in_a_node_draws_a_warning():
    flow = flow_of("t.text > out.input", t=("text_input", {"text": KEY}), out="text_output")
    [problem] = check(without_secrets(flow)[0])
    assert (problem.node, problem.field, problem.is_warning) == ("t", "text", True)


@pytest.mark.parametrize("piece", ["://a:", "?a-", "token=", "pwd=a", "pwd={", "token='", "bearer ", "http://"])
def test_a_text_that_nearly_matches_everywhere_is_read_in_one_pass(piece):
    assert cleaned(piece * 10_000 + f"( {KEY}").endswith("[REDACTED:api-key]")
