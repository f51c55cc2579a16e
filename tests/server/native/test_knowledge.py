from lockgate.memory.knowledge import KnowledgeBase
from lockgate.server.native.knowledge import Base, BaseDocument

from support.sites import USER
from support.studios import exact, ok, refusal


def test_bases_are_listed_and_purged_and_shared_ones_only_by_admins(fronts):
    server = fronts()
    http, admin = server.http, server.admin()
    for tenant in (None, "default"):
        base = KnowledgeBase("notes", embedder=False, journal=server.site.journal, shared_with=tenant).of(USER)
        base.ingest(texts={"pears": "Pears are green.", "plums": "Plums are blue."})

    def bases(client):
        return [(one["shared"], one["documents"]) for one in exact(list[Base], ok(client.get("/knowledge")))]

    assert (bases(http), bases(admin), bases(server.admin("other"))) == ([(False, 2)], [(True, 2)], [])
    pears, plums = (one["source"] for one in exact(list[BaseDocument], ok(http.get("/knowledge/notes"))))
    assert "no document" in refusal(http.post("/knowledge/notes/remove", json={"sources": [pears, "/"]}), 404)
    ok(http.post("/knowledge/notes/remove", json={"sources": [pears]}), 204)
    assert [one["source"] for one in ok(http.get("/knowledge/notes"))] == [plums]
    assert [http.request(how, "/knowledge/notes?shared=true").status_code for how in ("GET", "DELETE")] == [403, 403]
    ok(admin.delete("/knowledge/notes?shared=true"), 204)
    assert (bases(http), bases(admin)) == ([(False, 1)], [])
    ok(http.delete("/knowledge/notes"), 204)
    assert bases(http) == []
