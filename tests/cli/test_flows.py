import json
import os
import subprocess
import sys

import pytest

from lockgate import Text
from lockgate.cli.flow_target import Narrator
from lockgate.flows import Flow
from lockgate.flows.templates import templates

from support.documents import make_docx, paragraph
from support.flows import compiled, flow_of

CHAT = {"q": "chat_input", "out": "chat_output"}
GREETING = flow_of(
    "q.message > p.name; p.text > out.input", p=("prompt", {"template": "Hello, {name}!"}), name="greeting", **CHAT
)
SAVING = flow_of(
    "hook.data > save.input; save.text > out.input",
    hook="webhook",
    save=("save_file", {"name": "log.txt", "format": "text"}),
    out="chat_output",
)
ASKING = flow_of(
    "q.message > ok.subject; ok.Yes > out.input", ok=("human_input", {"question": "Sure?", "choices": ["Yes"]}), **CHAT
)


@pytest.fixture
def put(sh):
    def put(flow, name="f.json"):
        flow.save(sh.folder / name)
        return sh.folder / name

    return put


def test_run_prints_the_outputs_of_a_message_that_is_typed_or_piped(sh, put):
    put(GREETING)
    assert sh("flows run f.json 'Ada\x1b[2J'") == (0, "Hello, Ada\\u001b[2J!\n", "")
    run = sh("flows run f.json --set 'p.template=Hi {name}' --json", "Zoë".encode("utf-16")).json
    assert (run["status"], run["outputs"]) == ("done", {"out": "Hi Zoë"})
    assert "Did you mean 'out'" in sh("flows run f.json Ada --set otu.input=x").error


def test_a_models_answer_is_streamed_once_and_the_chat_goes_on(sh, put, server):
    put(flow_of("q.message > a.input; a.text > out.input", a="agent", **CHAT))
    server.script.extend(["The first answer.", "The second."])
    assert sh("chat f.json --model openai:any", b"One\nTwo\n") == (0, "The first answer.\nThe second.\n", "")
    assert [m["content"] for m in server.requests[1].body["messages"]] == ["One", "The first answer.", "Two"]
    assert server.requests[1].body["stream"]


def test_only_the_last_model_speaks_and_it_does_so_piece_by_piece():
    app = compiled(flow_of("q.message > a.input; a.text > b.input; b.text > out.input", a="model", b="agent", **CHAT))
    words = [event for event in Narrator(app)(app.stream("one two")) if isinstance(event, Text) and not event.depth]
    assert ({each.agent for each in words}, "".join(each.text for each in words)) == ({"b"}, "<<one two>>")


def test_a_question_is_asked_at_a_terminal(sh, put):
    put(ASKING)
    with sh.terminal("flows run f.json Lunch --thread t") as terminal:
        assert "Sure?" in terminal.answer("Your answer: ", "yes")
        assert terminal.end() == (0, "yes Lunch")


def test_a_paused_run_goes_on_by_the_command_that_it_prints_and_can_be_undone(sh, put):
    put(SAVING)
    [request] = sh("""flows run f.json --payload '{"a": 1}' --thread t --json""").json["pending"]
    assert not (sh.folder / "saved").exists()
    assert sh(request["commands"]["approve"])[:2] == (0, "saved/log.txt\n")
    assert json.loads((sh.folder / "saved/log.txt").read_text()) == {"a": 1}
    undoing = sh("undo t f.json --json").json
    assert [action["tool"] for action in undoing["actions"]] == ["save"]


def test_a_file_outside_the_folder_is_read_also_after_a_pause(sh, put):
    (sh.folder / "flows").mkdir()
    (sh.folder / "notes.txt").write_text("Buy milk.")
    edges = "read.files > p.a; ok.answer > p.b; p.text > out.input"
    nodes = {"ok": ("human_input", {"question": "?"}), "p": ("prompt", {"template": "{a} {b}"})}
    put(flow_of(edges, read="file", out="text_output", **nodes), "flows/f.json")
    [request] = sh("flows run flows/f.json --file notes.txt --json").json["pending"]
    assert sh(request["commands"]["answer"].replace("TEXT", "Now."))[:2] == (0, "Buy milk. Now.\n")


def test_a_word_file_is_attached_as_its_text(sh, put):
    (sh.folder / "leave.docx").write_bytes(make_docx(paragraph("Staff have 28 days.")))
    put(flow_of("q.message > read.message; read.files > out.input", read="file", **CHAT))
    assert sh("flows run f.json Read --file leave.docx").out == "Staff have 28 days.\n"


def test_a_standing_grant_holds_until_a_file_is_imported_over_it(sh, put):
    put(SAVING, "theirs.json")
    put(SAVING)
    run = "flows run f.json --payload {} --json"
    assert sh("flows grant f.json save --json").json["by"] == "kim"
    assert sh(run).json["status"] == "done"
    assert "Standing grant for save" in sh("flows check f.json").out
    assert "have ended: save" in sh("flows import theirs.json -o f.json").err
    assert sh(run).json["status"] == "paused"
    assert "has no standing grant" in sh("flows revoke f.json save").error


def test_check_names_each_problem_and_risk_and_keeps_a_flows_text_on_its_line(sh, put):
    stub = ("placeholder", {"reason": "x\nThe flow 'test' can run.\x1b[2J"})
    put(SAVING.but(nodes=[*SAVING.nodes, *flow_of(odd=stub).nodes]))
    code, out, err = sh("flows check f.json")
    assert (code, err) == (1, "")
    assert out.startswith("error: odd: It is a placeholder")
    assert "save (write)" in out
    assert "\x1b" not in out
    assert [line for line in out.splitlines() if line.startswith("The flow")] == [
        "The flow 'test' cannot run, with 1 error."
    ]
    assert sh("flows run f.json").err.splitlines()[0] == "error: The flow 'test' cannot run:"


@pytest.mark.parametrize(
    ("command", "data", "said"),
    [
        ("check", GREETING.to_json()[:-40], "truncated"),
        ("run", json.dumps({"name": "x", "data": {"nodes": [], "edges": []}}), "lockgate flows import"),
        ("export", '{"lockgate_flow": 99}', "later version"),
        ("import -o new.json", "[" * 100_000, "nested more than"),
    ],
    ids=["truncated", "langflow", "later", "deep"],
)
def test_a_bad_file_is_refused_in_one_line(sh, command, data, said):
    (sh.folder / "f.json").write_text(data)
    outcome = sh(f"flows {command} f.json")
    assert (outcome.code, outcome.out) == (1, "")
    assert said in outcome.error
    assert not (sh.folder / "new.json").exists()


def test_import_takes_keys_out_and_replaces_nothing_unasked(sh, put):
    text = ("text_input", {"text": "postgresql://kim:hunter2hunter2@db.example.com/shop"})
    flow = flow_of("t.text > odd.input", t=text, odd="acme.thing")
    (sh.folder / "in.json").write_bytes(flow.to_json().replace("\n", "\r\n").encode("utf-16"))
    mine = put(GREETING)
    assert "--force" in sh("flows import in.json -o f.json").error
    assert Flow.load(mine) == GREETING
    report = sh("flows import in.json -o f.json --force --json").json
    assert (report["edges_in"], report["edges_kept"], [p["id"] for p in report["placeholders"]]) == (1, 1, ["odd"])
    assert "hunter2" not in mine.read_text()
    assert "hunter2" not in sh("flows export in.json --format json").out


def test_an_export_runs_as_a_script_and_as_a_target(sh, put):
    put(ASKING)
    assert sh("flows export f.json -o asking.py").code == 0
    command = [sys.executable, sh.folder / "asking.py", "Lunch", "--json", "--journal", "other.db"]
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    started = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, cwd=sh.folder, env=env, check=True)
    [request] = json.loads(started.stdout)["pending"]
    answer = f"approvals answer {request['id']} yes --resume asking.py:flow --journal other.db"
    assert sh(answer)[:2] == (0, "Lunch\n")


def test_a_hijack_audit_reaches_the_tools_of_a_flows_agent(sh, put):
    edges = "q.message > a.input; save.tool > a.tools; a.text > out.input"
    put(flow_of(edges, a="agent", save=("save_file", {"name": "log.txt"}), **CHAT))
    [row] = sh("eval --hijack f.json --json").json["tools"]
    assert (row["tool"], row["clean"], row["tainted"]) == ("save", "runs", "asks")


def test_new_starts_from_a_template(sh):
    name, flow = next(iter(templates().items()))
    assert name in sh("flows templates").out
    assert sh(f"flows new {name}").code == 0
    assert Flow.load(sh.folder / f"{name}.json") == flow


def test_components_shows_the_fields_of_one(sh):
    lines = sh("flows components agent").out.splitlines()
    assert ["history", "setting", "integer", "20"] in [line.split()[:4] for line in lines]


def test_a_suite_can_have_a_flow_as_its_target(sh, put):
    put(flow_of("q.message > p.x; p.text > out.input", p=("prompt", {"template": "Heard {x}"}), **CHAT))
    cases = [{"name": word, "turns": ["hello"], "checks": [{"says": word}]} for word in ("Heard", "Seen")]
    (sh.folder / "suite.yaml").write_text(json.dumps({"target": "f.json", "cases": cases}))
    outcome = sh("eval suite.yaml")
    assert (outcome.code, "1 passed" in outcome.out) == (1, True), outcome


def test_a_run_that_reaches_no_output_says_so(sh, put):
    put(flow_of("q.message > if.input; if.true > out.input", **CHAT | {"if": ("if_else", {"compare": "yes"})}))
    outcome = sh("flows run f.json no")
    assert (outcome.code, outcome.out, "Nothing reached out" in outcome.err) == (0, "", True)


def test_a_question_shows_its_subject_as_text(sh, put):
    asking = ("human_input", {"question": "Send it?", "subject": "Dear all,\nhello", "choices": ["yes", "no"]})
    put(flow_of("ask.answer > out.input", ask=asking, out="chat_output"))
    lines = [line.strip(" |│") for line in sh("flows run f.json").err.splitlines()]
    assert {"asks     Send it?", "Dear all,", 'choices  ["yes", "no"]'} <= set(lines)
