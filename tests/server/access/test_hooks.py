"""An application's `Auth` hooks, ours or LangGraph's, narrow access and never widen it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph_sdk.errors import AuthenticationError, NotFoundError, PermissionDeniedError

from lockgate.core.errors import UsageError
from lockgate.server import Auth
from lockgate.server.access import hooks

from support.serving import place_at, says

HOOKS = """
from {} import Auth

auth = Auth()

@auth.authenticate
async def who(authorization):
    if not (authorization or "").startswith("Team "):
        raise Auth.exceptions.HTTPException(status_code=401, detail="Name your team.")
    _, team, name = authorization.split()
    return {{"identity": name, "team": team, "permissions": ["admin"]}}

@auth.on
async def by_team(ctx, value):
    value.setdefault("metadata", {{}})["team"] = ctx.user["team"]
    return {{"team": ctx.user["team"]}}

@auth.on.threads.delete
async def never(ctx, value):
    return False

@auth.on.assistants
async def anything(ctx, value):
    return True

@auth.on.crons
async def broken(ctx, value):
    raise KeyError("a private detail")
"""


def serving(factory, package, *flags):
    with place_at(factory.mktemp("hooked")) as place:
        (place.folder / "hooks.py").write_text(HOOKS.format(package))
        place.serve("--auth", "hooks.py:auth", *flags)
        yield place


@pytest.fixture(scope="module")
def narrowed(tmp_path_factory):
    yield from serving(tmp_path_factory, "langgraph_sdk")


@pytest.fixture(scope="module")
def admitting(tmp_path_factory):
    yield from serving(tmp_path_factory, "lockgate.server", "--sign-in-with-hook")


def client(place, key, words):
    headers = {"X-Api-Key": key, "Authorization": words}
    return place.sdk(place.server.url, {name: text for name, text in headers.items() if text})


def test_both_the_key_and_the_hook_must_let_a_caller_in(narrowed):
    with pytest.raises(AuthenticationError, match="Name your team"):
        client(narrowed, narrowed.person().key, None).threads.search()
    with pytest.raises(AuthenticationError, match="Send an API key"):
        client(narrowed, None, "Team red one").threads.search()


def test_a_filter_hides_what_does_not_match_on_every_route(narrowed):
    key = narrowed.person(scopes="all").key
    red, blue = client(narrowed, key, "Team red one"), client(narrowed, key, "Team blue one")
    thread = red.threads.create(metadata={"team": "blue"})["thread_id"]
    [asked] = red.runs.wait(thread, "agent", input=says("mail someone"))["__interrupt__"]
    run = red.runs.list(thread)[0]["run_id"]

    assert (red.threads.search()[0]["metadata"]["team"], len(red.http.get("/approvals"))) == ("red", 1)
    assert (blue.threads.search(), blue.threads.count(), blue.http.get("/approvals")) == ([], 0, [])
    for act in (
        lambda: blue.threads.get(thread),
        lambda: blue.threads.create(thread_id=thread, if_exists="do_nothing"),
        lambda: blue.threads.get_history(thread),
        lambda: blue.threads.update(thread, metadata={}),
        lambda: blue.threads.update_state(thread, says("x")),
        lambda: blue.threads.copy(thread),
        lambda: blue.runs.create(thread, "agent", input=says("x"), if_not_exists="create"),
        lambda: blue.runs.get(thread, run),
        lambda: blue.http.post(f"/threads/{thread}/stop", json={}),
        lambda: blue.http.post(f"/approvals/{asked['id']}", json={"type": "approve"}),
    ):
        with pytest.raises(NotFoundError):
            act()


def test_a_hook_cannot_open_another_users_things_or_a_route_of_another_role(narrowed):
    one, other = (client(narrowed, narrowed.person().key, "Team red same") for _ in range(2))
    thread, assistant = one.threads.create()["thread_id"], one.assistants.create("echo")["assistant_id"]

    for act in (lambda: other.threads.get(thread), lambda: other.assistants.get(assistant)):
        with pytest.raises(NotFoundError):
            act()
    with pytest.raises(PermissionDeniedError):
        client(narrowed, narrowed.person("viewer").key, "Team red one").assistants.create("echo")


def test_a_hook_that_says_no_or_breaks_refuses(narrowed):
    sdk = client(narrowed, narrowed.person().key, "Team red one")

    with pytest.raises(PermissionDeniedError, match=r"threads\.delete"):
        sdk.threads.delete(sdk.threads.create()["thread_id"])
    with pytest.raises(PermissionDeniedError) as refused:
        sdk.crons.search()
    assert "private detail" not in str(refused.value)
    assert "private detail" in narrowed.server.log


def test_more_requests_than_there_are_threads_can_wait_on_hooks(narrowed):
    headers = {"X-Api-Key": narrowed.person().key, "Authorization": "Team red one"}
    http = narrowed.client(headers=headers)

    with ThreadPoolExecutor(90) as callers:
        assert set(callers.map(lambda _: http.post("/threads").status_code, range(180))) == {200}


def test_the_operator_can_let_the_hook_admit_runners(admitting):
    sdk = client(admitting, None, "Team red newcomer")

    data = sdk.runs.wait(sdk.threads.create()["thread_id"], "whoami", input={})["data"]

    assert (data["langgraph_auth_user_id"], data["team"]) == ("newcomer", "red")
    assert sdk.http.get("/auth/me")["permissions"] == ["read", "run"]
    assert client(admitting, None, "Team red another").threads.search() == []
    with pytest.raises(AuthenticationError, match="a hook cannot open"):
        client(admitting, None, "Team red admin").threads.search()


def test_the_most_specific_hook_is_the_one_asked():
    auth = Auth()
    everything, reading = auth.on(lambda: 1), auth.on(resources=["threads", "crons"], actions="read")(lambda: 2)
    threads = auth.on.threads(lambda: 3)

    found = [
        hooks.hooks_of(auth).handler_for(*asked)
        for asked in (("threads", "read"), ("threads", "delete"), ("store", "get"))
    ]

    assert found == [reading, threads, everything]
    with pytest.raises(UsageError, match="already"):
        auth.on.threads(lambda: 4)
    with pytest.raises(UsageError, match=r"no thread\.\* to hook"):
        auth.on(resources="thread")(lambda: 5)
    with pytest.raises(AttributeError, match="Did you mean 'read'"):
        _ = auth.on.threads.raed


@pytest.mark.parametrize(
    ("wanted", "passes"),
    [
        ({"owner": "a"}, True),
        ({"owner": {"$eq": "a"}, "tags": {"$contains": "x"}}, True),
        ({"tags": {"$contains": ["x", "z"]}}, False),
        ({"owner": {"$contains": "a"}}, False),
        ({"owner": {"$ne": "b"}}, False),
        ({"missing": None}, False),
    ],
)
def test_filters(wanted, passes):
    assert hooks.passes(wanted, {"owner": "a", "tags": ["x", "y"]}) is passes
