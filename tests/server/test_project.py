"""What a command line or a `langgraph.json` says to serve."""

import json
import os
import socket

import pytest

from lockgate.core.errors import LockgateError, LockgateWarning, UsageError
from lockgate.server.http.front import Front
from lockgate.server.project import describe
from lockgate.server.settings import ServerSettings
from lockgate.server.site import Site

from support import served_app
from support.serving import TARGETS, until

APP = """
import os
from typing import TypedDict
from lockgate.compat.langgraph import START, StateGraph

class State(TypedDict):
    said: str

def say(state):
    return {{"said": "{} " + os.environ["GREETED"]}}

def make():
    return StateGraph(State).add_node(say).add_edge(START, "say")

def per_run(config): ...

unnamed, named = make().compile(), make().compile(name="own")
"""
UNDECLARED = """
from lockgate.compat.langgraph import ToolNode

def look(word: str):
    "Look a word up."

ToolNode([look])
"""


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))


def config(folder, encoding="utf-8", **data):
    (path := folder / "langgraph.json").write_text(json.dumps(data, indent=1), encoding, newline="\r\n")
    return path


def test_a_config_is_served_and_reloaded_when_the_code_changes(place):
    (package := place.folder / "project" / "src" / "greeter").mkdir(parents=True)
    (package / "app.py").write_text(APP.format("Hello") + UNDECLARED)
    (package.parents[1] / ".env").write_text("GREETED=you\nLOCKGATE_DAILY_COSTS=1\n")
    path = config(package.parents[1], dependencies=["."], graphs={"greet": "greeter.app:make"}, env=".env")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = place.serve("--config", path, "--reload", targets=[], port=port)
    sdk = place.person().sdk
    assert sdk.runs.wait(None, "greet", input={}) == {"said": "Hello you"}
    assert [server.log.count(said) for said in ("declares no effect", "Did you mean LOCKGATE_DAILY_COST?")] == [1, 1]

    (package / "app.py").write_text(APP.format("Welcome"))

    until(lambda: server.log.count("Serving greet") == 2 and server.is_healthy(), "the reload")
    assert sdk.runs.wait(None, "greet", input={}) == {"said": "Welcome you"}
    assert server.end() == 0
    assert server.log.count("Waiting up to 60 s for the runs under way") == 2
    assert not server.is_healthy()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_read_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / ".env").write_text('NEW_ONE="caf\u00e9"\nHOME=elsewhere\n', encoding, newline="\r\n")
    path = config(tmp_path, encoding, graphs={"a": {"path": "./app.py:graph", "description": "Says"}}, env=".env")

    project = describe(["b=other.py:graph"], path)

    assert project.graphs == {"a": (str(tmp_path), "./app.py:graph"), "b": (os.getcwd(), "other.py:graph")}
    assert (project.descriptions, os.environ["NEW_ONE"]) == ({"a": "Says"}, "caf\u00e9")
    assert os.environ["HOME"] != "elsewhere"


def test_no_env_file_is_read_unasked_and_unknown_keys_are_pointed_out(tmp_path):
    (tmp_path / ".env").write_text("NEW_ONE=1\n")

    with pytest.warns(LockgateWarning, match='"http" in .* has no effect'):
        describe([], config(tmp_path, graphs={"a": "app.py:graph"}, http={"disable_store": True}))

    assert "NEW_ONE" not in os.environ


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{\n"graphs": {,}}', "line 2, is not JSON"),
        ("[]", "should hold an object"),
        ('{"graphs": ["app.py:a"]}', '"graphs" should look like'),
        ('{"graphs": {}}', "nothing to serve"),
        ('{"graphs": {"a": "app.py"}}', "names nothing"),
        ('{"graphs": {"a/b": "app.py:a"}}', "cannot name an assistant"),
        ('{"graphs": {"a": "app.py:a"}, "auth": {"paht": "auth.py:auth"}}', '"auth" should look like'),
    ],
)
def test_a_bad_config_says_what_is_wrong(tmp_path, text, said):
    (path := tmp_path / "langgraph.json").write_text(text)

    with pytest.raises(UsageError, match=said):
        describe([], path)


def test_a_graph_with_no_name_takes_the_one_that_it_is_served_under(journal, tmp_path):
    (tmp_path / "names.py").write_text(APP.format("Hello"))
    os.environ["GREETED"] = "you"
    targets, _ = describe([f"as_{name}={tmp_path}/names.py:{name}" for name in ("unnamed", "named")]).load(journal)

    for name, target in targets.items():
        target.graph.invoke({}, {"configurable": {"thread_id": name}})

    assert {info.id: info.graph for info in journal.threads()} == {"as_unnamed": "as_unnamed", "as_named": "own"}


def test_two_targets_of_one_name_are_refused():
    with pytest.raises(UsageError, match=r"other=b\.py:agent"):
        describe(["a.py:agent", "b.py:agent"])


@pytest.mark.parametrize(("name", "said"), [("per_run", "called once"), ("State", "Name an Agent or a graph")])
def test_what_cannot_be_served_is_named(journal, tmp_path, name, said):
    (tmp_path / "unservable.py").write_text(APP.format("Hello"))

    with pytest.raises(UsageError, match=said):
        describe([f"{tmp_path}/unservable.py:{name}"]).load(journal)


@pytest.mark.parametrize(
    ("target", "auth", "said"),
    [
        ("gone.json", None, "Cannot read"),
        (f"{served_app.__file__}:agnet", None, "Did you mean 'agent'"),
        (TARGETS[0], TARGETS[0], "Name an Auth"),
        (TARGETS[0], None, "no `authenticate` hook"),
    ],
    ids=["flow", "name", "hooks", "signing in"],
)
def test_a_server_that_cannot_start_says_why(journal, target, auth, said):
    with pytest.raises(LockgateError, match=said):
        Front(Site(journal, describe([target], auth=auth), ServerSettings()), None, "", trusts_hook=True)
