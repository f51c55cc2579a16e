import hashlib
import random
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from lockgate import User
from lockgate.compat import langgraph as compat
from lockgate.core.errors import Tampered
from lockgate.server.refusals import Conflict, TooLarge
from lockgate.server.running import chores, files
from lockgate.server.targets import target_of

from support.documents import make_docx, paragraph
from support.fronts import on_both_databases
from support.serving import PATIENCE, says, until
from support.sites import USER, Bench

LARGE = random.Random(1).randbytes(2 * files.PART_BYTES + 7)


def upload(http, data=b"Some words.", name="a.txt", **headers):
    return http.post("/files", params={"name": name}, content=data, headers=headers)


def attaching(*ids, text="note hi", part=lambda id: {"type": "file", "file_id": id}):
    return {"messages": [{"role": "user", "content": [{"type": "text", "text": text}, *map(part, ids)]}]}


def stored(site):
    return [site.annex.all(f"SELECT count(*) FROM lockgate_{name}")[0][0] for name in ("files", "file_parts")]


def begin_upload(shared, person, size):
    """A connection that has sent an upload's headers, and none of its body."""
    url = urlsplit(shared.server.url)
    connection = socket.create_connection((url.hostname, url.port), PATIENCE)
    head = f"POST /files?name=a HTTP/1.1\r\nHost: x\r\nX-Api-Key: {person.key}\r\nContent-Length: {size}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


@on_both_databases
@pytest.mark.parametrize("data", [b"", LARGE[: files.PART_BYTES], LARGE], ids=len)
def test_a_file_that_one_server_took_is_found_on_another(fronts, data):
    one, other = fronts(), fronts()

    file = upload(one.http, data).json()
    path = f"/files/{file['file_id']}"

    assert (file["bytes"], file["sha256"]) == (len(data), hashlib.sha256(data).hexdigest())
    assert other.http.get("/files").json() == [other.http.get(path).json()] == [file]
    assert other.http.get(f"{path}/content").content == data
    assert other.http.delete(path).status_code == 204
    assert (one.http.get(path).status_code, stored(one.site)) == (404, [0, 0])


def test_a_body_of_unknown_length_is_taken_in_pieces(person):
    file = upload(person.http, (LARGE[at : at + 300_001] for at in range(0, len(LARGE), 300_001))).json()

    assert person.http.get(f"/files/{file['file_id']}/content").content == LARGE


def test_names_and_types_stay_text(person):
    name = '../"x"; <b>\u202fé.html'
    file = upload(person.http, b"<script>1</script>", name, **{"Content-Type": "text/html"}).json()

    headers = person.http.get(f"/files/{file['file_id']}/content").headers

    assert (file["name"], file["media_type"]) == (name, "text/html")
    assert (headers["Content-Type"], headers["X-Content-Type-Options"]) == ("application/octet-stream", "nosniff")
    assert headers["Content-Disposition"] == (
        "attachment; filename=\"..__x__ _b___.html\"; filename*=UTF-8''.._%22x%22%3B%20%3Cb%3E%E2%80%AF%C3%A9.html"
    )
    assert [upload(person.http, name=bad).status_code for bad in ("", "a\r\nb", "\0", "a" * 256)] == [422] * 4
    assert "--data-binary" in person.http.post("/files?name=a", files={"file": b"x"}).text


@on_both_databases
def test_nobody_else_finds_or_attaches_a_file(fronts):
    server = fronts()
    id = upload(server.http).json()["file_id"]

    for other in (server.admin(), server.client(User(USER.id, ["runner"], "other"))):
        own = upload(other).json()
        assert other.get("/files").json() == [own]
        replies = other.get(f"/files/{id}/content"), other.delete(f"/files/{id}"), other.get("/files/%00")
        assert [reply.status_code for reply in replies] == [404] * 3
        refused = other.post("/runs", json={"assistant_id": "agent", "input": attaching(id)})
        assert (refused.status_code, "You have no file" in refused.text) == (422, True)


def test_a_file_that_says_it_is_too_large_is_refused_unread(shared, person):
    with begin_upload(shared, person, 100_000_001) as connection, connection.makefile("rb") as reply:
        assert b" 413 " in reply.readline()


def test_an_upload_that_is_cut_off_leaves_nothing(shared, person):
    with shared.journal() as journal:
        before = stored(journal)
        with begin_upload(shared, person, 2 * len(LARGE)) as connection:
            connection.sendall(LARGE)
            until(lambda: stored(journal)[1] > before[1], "storing a part ahead of the rest")
            assert person.http.get("/files").json() == []

        until(lambda: stored(journal) == before, "dropping the parts")


@on_both_databases
def test_each_limit_is_named_and_deleting_makes_room(fronts, monkeypatch):
    server = fronts(file_bytes=10, file_bytes_per_user=15)
    http = server.http
    first = upload(http, b"x" * 10).json()

    for size, limit in [(11, "LOCKGATE_FILE_BYTES=10"), (6, "LOCKGATE_FILE_BYTES_PER_USER=15")]:
        for reply in upload(http, b"x" * size), upload(http, iter([b"x"] * size)):
            assert (reply.status_code, limit in reply.text) == (413, True)
    assert stored(server.site) == [1, 1]
    assert upload(server.admin(), b"x" * 6).status_code == 200
    http.delete(f"/files/{first['file_id']}")
    assert upload(http, b"x" * 6).status_code == 200
    monkeypatch.setattr(files, "MOST_FILES", 1)
    assert upload(http, b"").status_code == 413


@on_both_databases
def test_uploads_under_way_share_the_quota_until_they_stall(fronts):
    one, other = (fronts(file_bytes_per_user=files.PART_BYTES + 1).site for _ in range(2))
    first, second = one.files.begin(USER, "a"), other.files.begin(USER, "b")

    first.write(LARGE[: files.PART_BYTES])
    with pytest.raises(TooLarge):
        second.write(LARGE[: files.PART_BYTES])

    other.files.tidy()
    assert stored(one) == [2, 1]
    one.annex.run("UPDATE lockgate_files SET updated = updated - 3601")
    other.files.tidy()
    assert stored(one) == [0, 0]
    with pytest.raises(Conflict, match="stood still"):
        first.finish()


def test_files_are_sealed_and_a_change_is_caught(fronts):
    site = fronts().site
    file = site.files.add(USER, "salaries.txt", [b"Ann earns 91234. " * 50_000] * 3)

    on_disk = b"".join(path.read_bytes() for path in Path(site.journal.url.removeprefix("sqlite:///")).parent.iterdir())
    assert (b"salaries" in on_disk, b"Ann earns" in on_disk, len(on_disk) > file.size) == (False, False, True)

    site.annex.run("UPDATE lockgate_file_parts SET body = (SELECT body FROM lockgate_file_parts WHERE start = 0)")
    with pytest.raises(Tampered):
        site.files.read(file)


@on_both_databases
def test_files_outlast_a_new_master_key_and_go_with_their_user(fronts):
    server = fronts()
    site, admin = server.site, server.admin()
    file, kept = site.files.add(USER, "a", b"mine"), upload(admin).json()
    site.journal.rotate_key("7a" * 32, by=USER)
    assert site.files.read(file) == b"mine"

    assert admin.delete(f"/users/{USER.id}").status_code == 204

    namesake = server.client(USER)
    assert namesake.get("/files").json() == []
    upload(namesake)
    assert namesake.get(f"/files/{file.id}").status_code == 404
    chores.tidy(site)
    assert (stored(site), admin.get("/files").json()) == ([2, 2], [kept])


@pytest.mark.parametrize(
    "part", [lambda id: {"type": "file", "file_id": id}, lambda id: {"type": "file", "file": {"file_id": id}}]
)
def test_an_attached_file_reaches_the_model_and_taints_the_thread(person, part):
    id = upload(person.http).json()["file_id"]

    state = person.sdk.runs.wait(person.thread(), "agent", input=attaching(id, part=part))

    assert state["messages"][0]["content"][1]["filename"] == "a.txt"
    assert state["messages"][0]["content"][1]["base64"] == "U29tZSB3b3Jkcy4="
    assert "an attachment" in state["__interrupt__"][0]["value"]["why"]


def test_a_word_file_is_attached_as_its_text(fronts):
    site = fronts().site

    site.submit("agent", attaching(site.files.add(USER, "a.docx", make_docx(paragraph("Some words."))).id))
    site.work()

    [attachment] = site.values("agent")["messages"][0].attachments
    assert (attachment.name, attachment.data.strip()) == ("a.docx.txt", b"Some words.")


def test_a_file_in_a_commands_update_taints_too(fronts):
    site = fronts().site
    site.submit("ask", {"log": []}), site.work()

    site.submit("ask", command={"resume": "red", "update": {"data": attaching(site.files.add(USER, "a", b"x").id)}})
    site.work()

    assert "by an attachment" in [deed.note for deed in site.journal.trail("t1", user=USER)]


def test_data_outside_a_message_is_left_alone(sdk):
    data = {"files": [{"type": "file", "file_id": "another system's"}], "content": [{"type": {}}]}

    assert sdk.runs.wait(None, "echo", input={"data": data})["data"] == data


def test_a_few_ids_cannot_make_a_huge_run(fronts):
    server = fronts(body_bytes=1000)
    id = upload(server.http, b"x" * 600).json()["file_id"]

    replies = [server.http.post("/runs", json={"assistant_id": "agent", "input": attaching(*[id] * n)}) for n in (1, 2)]

    assert [reply.status_code for reply in replies] == [200, 413]


def test_a_file_that_is_gone_or_unreadable_fails_its_run_clearly(fronts):
    site = fronts().site
    gone, binary = site.files.add(USER, "a", b"x"), site.files.add(USER, "b", b"\0\xff")
    site.submit("agent", attaching(gone.id)), site.submit("agent", attaching(binary.id), thread="t2")
    site.files.remove(gone)

    first, second = site.work()

    assert "You have no file" in first.error[1]
    assert "Save it as PDF, DOCX" in second.error[1]


def test_a_file_reaches_a_graph_of_langchains_messages(journal):
    graph = (
        compat.StateGraph(compat.MessagesState).add_node("n", lambda state: {}).add_edge(compat.START, "n").compile()
    )
    site = Bench(journal)
    site.targets["chat"] = target_of("chat", graph, journal, site.store)
    file = site.files.add(USER, "a.txt", b"hello")

    site.submit("chat", says([{"type": "text", "text": "Sum up"}, {"type": "file", "file_id": file.id}]))

    assert [run.status for run in site.work()] == ["success"]
    assert "hello" in site.values("chat")["messages"][0].content[1]["text"]
    assert "an attachment" in journal.read("t1", USER)[1].labels.tainted
