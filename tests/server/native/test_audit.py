import csv
import io
import json

import pytest

from lockgate import User
from lockgate.server.native import audit

from support.fronts import on_both_databases
from support.serving import says
from support.sites import USER
from support.studios import exact


def run(server, http, thread, text="note hi"):
    body = {"assistant_id": "agent", "input": says(text), "if_not_exists": "create"}
    http.post(f"/threads/{thread}/runs", json=body).raise_for_status()
    server.site.work()


def pages(http, path, **params):
    found = [(reply := http.get(path, params=params)).json()]
    while after := reply.headers.get("X-Pagination-Next"):
        found.append((reply := http.get(path, params=params | {"after": after})).json())
    return found


def joined(http, path, **params):
    return [deed for page in pages(http, path, **params) for deed in page]


def test_a_threads_trail_names_who_asked_and_who_approved(shared):
    person = shared.person(scopes="all")
    path = f"/threads/{(thread := person.thread())}/audit"
    assert person.http.get(path).json() == []
    [asked] = person.sdk.runs.wait(thread, "agent", input=says("mail ada@example.com"))["__interrupt__"]
    person.sdk.runs.wait(thread, "agent", command={"resume": {asked["id"]: {"type": "approve"}}})

    deeds = person.http.get(path).json()

    [ran] = [deed for deed in deeds if deed["event"] == "ran"]
    assert (ran["name"], ran["args"]["to"]) == ("send_mail", "ada@example.com")
    assert ran["asked_by"] == ran["approved_by"] == f"user:{person.id}"
    assert joined(person.http, path, limit=2) == deeds
    assert len(joined(person.http, path, models=True)) > len(deeds)


def test_sharing_a_thread_does_not_share_its_trail(shared, person):
    other, thread = shared.person(), person.thread()
    person.http.put(f"/threads/{thread}/shares", json={"audiences": [f"user:{other.id}"]})

    assert other.http.get(f"/threads/{thread}/audit").status_code == 403


@on_both_databases
def test_an_auditor_sees_their_tenants_threads_and_no_others(fronts):
    server = fronts()
    admin, stranger = server.admin(), server.admin("other")
    for http, thread in [(server.http, "a"), (stranger, "a"), (admin, "b"), (server.http, "c")]:
        run(server, http, thread)
    server.http.delete("/threads/c")

    def places(http, **params):
        return list(
            dict.fromkeys((one["tenant"], one["owner"], one["thread"]) for one in joined(http, "/audit", **params))
        )

    assert places(admin) == [("default", USER.id, "a"), ("default", "boss", "b"), ("default", USER.id, "c")]
    assert places(stranger) == places(stranger, thread_id="a") == [("other", "boss", "a")]
    assert places(stranger, user=USER.id) == []
    assert [deed["event"] for deed in joined(admin, "/audit", user=USER.id, thread_id="c")] == ["erased"]
    assert admin.get("/audit?user=%00").status_code == 422


@pytest.mark.parametrize(("bound", "limit"), [(None, 3), ("PAGE_THREADS", 100), ("PAGE_BYTES", 100)])
def test_pages_are_bounded_and_leave_no_gap(fronts, monkeypatch, bound, limit):
    server = fronts()
    admin = server.admin()
    for thread in "abc":
        run(server, server.http, thread)
    [whole] = pages(admin, "/audit")
    if bound:
        monkeypatch.setattr(audit, bound, 1)

    assert len(pages(admin, "/audit", limit=limit)) >= 3
    assert joined(admin, "/audit", limit=limit) == whole


@on_both_databases
def test_notes_are_each_tenants_own(fronts, monkeypatch):
    server = fronts()
    admin, stranger = server.admin(), server.admin("other")
    server.site.journal.note("key rotated", USER)
    stranger.post("/users", json={"user": "theirs"})
    [ours], [theirs] = pages(admin, "/audit/notes"), pages(stranger, "/audit/notes")

    assert {note["facts"]["tenant"] for note in theirs} == {"other"}
    assert (theirs[-1]["event"], theirs[-1]["actor"]) == ("user added", "user:boss")
    assert {note["facts"].get("tenant") for note in ours} == {"default", None}
    monkeypatch.setattr(audit, "PAGE_NOTES", 2)
    assert [] in pages(stranger, "/audit/notes")
    assert joined(stranger, "/audit/notes", limit=1) == theirs
    assert admin.get("/audit/notes?after=1000").json() == []


def test_a_secret_that_was_set_later_is_taken_out_of_the_trail(fronts):
    server, secret = fronts(), "Zq8-v1x7-Lm3p-Rt5w"
    run(server, server.http, "a", f"note {secret}")
    assert secret in server.admin().get("/audit").text

    server.http.put("/secrets/smtp", json={"value": secret})

    assert secret not in server.admin().get("/audit").text + server.http.get("/threads/a/audit").text


def test_damage_is_shown_and_hides_no_other_thread(fronts):
    server = fronts()
    admin = server.admin()
    run(server, server.http, "a"), run(server, server.http, "b")
    assert admin.get("/audit/verify").json()["ok"] is True

    server.site.annex.run("UPDATE lockgate_records SET actor = 'user:eve' WHERE id = (1 << 32) + 2")

    found, deeds = admin.get("/audit/verify").json(), joined(admin, "/audit", limit=1)
    assert (found["ok"], [(one["thread"], one["seq"]) for one in found["problems"]]) == (False, [("a", 2)])
    assert [deed["event"] for deed in deeds if deed["thread"] == "a"][-1] == "damaged"
    assert (deeds[-1]["thread"], deeds[-1]["event"]) == ("b", "done")
    assert server.client(User("boss", ["admin"], "other")).get("/audit/verify").status_code == 403


@on_both_databases
def test_the_trail_is_filtered_turned_round_and_exported(fronts, monkeypatch):
    server = fronts()
    admin, stranger = server.admin(), server.admin("other")
    for thread, text in (("a", "note one"), ("=b", "mail ada@example.com"), ("c", "note two")):
        run(server, server.http, thread, text)
        server.site.journal.clock.advance(60)
    monkeypatch.setattr(audit, "PAGE_THREADS", 2)
    monkeypatch.setattr(audit, "PAGE_NOTES", 2)

    deeds, notes = (exact(list[audit.AuditDeed], joined(admin, path)) for path in ("/audit", "/audit/notes"))

    def found(**params):
        return [(deed["thread"], deed["event"]) for deed in joined(admin, "/audit", **params)]

    assert joined(admin, "/audit", newest_first=True, limit=3) == deeds[::-1]
    assert len(notes) > 2
    assert joined(admin, "/audit/notes", newest_first=True, limit=1) == notes[::-1]
    assert found(tool="note", kind="intent") == [("a", "ran"), ("c", "ran")]
    assert found(event=["asked", "done"]) == [("a", "done"), ("=b", "asked"), ("c", "done")]
    since, until = (next(d["time"] for d in deeds if d["thread"] == name) for name in ("=b", "c"))
    assert {thread for thread, _ in found(since=since, until=until)} == {"=b"}

    lines = admin.get("/audit/export", params={"models": False})
    table = admin.get("/audit/export", params={"format": "csv", "event": "asked"})
    assert [json.loads(line) for line in lines.text.splitlines()] == deeds + notes
    assert 'attachment; filename="audit.csv"' in table.headers["Content-Disposition"]
    [row] = csv.DictReader(io.StringIO(table.text))
    assert (row["thread"], row["request"] != "", json.loads(row["args"])["to"]) == ("'=b", True, "ada@example.com")
    assert "ada@example.com" not in stranger.get("/audit/export").text
