import os
import shutil
import signal

import pytest

from lockgate import Journal
from lockgate.core.errors import ModelError, Tampered, UsageError
from lockgate.memory.knowledge import EmbedderChanged, KnowledgeBase, finding, ingesting
from lockgate.memory.knowledge.storage import Storage
from lockgate.memory.readers import ReadLimits

from support.documents import make_pdf
from support.knowledge import Words, ingest_in_a_race, ingest_until_killed, table, write
from support.processes import Child, racing
from support.stored import bytes_of, sql


def found(kb, query):
    return [passage.text for passage in kb.search(query, limit=1)]


def sizes(kb):
    return {document.name: document.chunks for document in kb.documents()}


def keywords():
    return KnowledgeBase("docs", embedder=False)


def test_a_folder_is_found_by_words_and_by_meaning_with_its_places(kb, folder, drive):
    write(folder, bills_pdf=make_pdf("Nothing here.", "Invoice INV-2041 is overdue."))
    report = drive(kb).ingest(folder)
    assert (str(report), report.embedded) == ("3 added", 5)
    [by_meaning], [by_words] = drive(kb).search("money", limit=1), drive(kb).search("inv2041", limit=1)
    assert (str(by_meaning), by_meaning.title) == ("policy.md, Policy > Returns", "Policy")
    assert (str(by_words), by_words.source) == ("bills.pdf, page 2", str(folder / "bills.pdf"))
    assert [(d.name, d.chunks) for d in drive(kb).documents()] == [
        ("bills.pdf", 2),
        ("policy.md", 2),
        ("staff/parking.txt", 1),
    ]


def test_texts_are_replaced_by_name_and_outlive_a_folders_ingest(kb, folder):
    kb.ingest(texts={"faq": "We open at nine.", "blank": " "})
    assert kb.ingest(texts={"faq": "We open at ten."}).updated == ["faq"]
    kb.ingest(folder)
    assert (found(kb, "open nine"), sizes(kb)["blank"]) == (["We open at ten."], 0)


def test_an_empty_base_or_query_finds_nothing(kb, folder):
    assert kb.search("refund") == []
    kb.ingest(folder)
    assert kb.search(" ") == []


def test_nothing_is_stored_in_the_clear(kb, folder, journal):
    kb.ingest(folder)
    assert [word for word in (b"bakery", b"parking", b"Returns", b"docs") if word in bytes_of(journal)] == []


def test_an_unchanged_file_is_not_read_again_however_it_is_named(kb, words, folder, monkeypatch):
    kb.ingest(folder)
    words.seen.clear()
    (folder / "policy.md").touch()
    monkeypatch.setattr(ingesting, "read_document", None)
    monkeypatch.chdir(folder)
    report = kb.ingest(["staff/../policy.md", "staff"], ".")
    assert (str(report), words.seen, list(sizes(kb))) == ("2 unchanged", [], ["policy.md", "staff/parking.txt"])


def test_a_file_that_has_settled_is_not_even_opened(kb, folder, monkeypatch):
    monkeypatch.setattr(ingesting, "_SETTLED_SECONDS", -60)
    kb.ingest(folder)
    monkeypatch.setattr(ingesting.hashlib, "file_digest", None)
    assert str(kb.ingest(folder)) == "2 unchanged"


def test_a_change_that_keeps_the_size_and_the_date_is_noticed(kb, folder):
    kb.ingest(folder)
    before = (path := folder / "staff" / "parking.txt").stat()
    path.write_text("Park behind the museum.")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert kb.ingest(folder).updated == [str(path)]


def test_only_the_changed_chunks_are_embedded_again(kb, words, folder):
    write(folder, stock_csv=table("bolt", 100))
    kb.ingest(folder)
    words.seen.clear()
    write(folder, stock_csv=table("bolt", 100).replace("bolt,0\n", "washer,7\nbolt,0\n"))
    assert kb.ingest(folder).embedded == 1
    assert words.seen == ["item: washer | number: 7"]
    assert str(kb.search("bolt 99")[0]) == "stock.csv, row 102"


def test_a_moved_file_keeps_its_vectors_and_a_deleted_one_goes(kb, folder):
    kb.ingest(folder)
    kb.search("bakery")
    (folder / "policy.md").rename(folder / "terms.md")
    shutil.rmtree(folder / "staff")
    report = kb.ingest(folder)
    assert (str(report), report.embedded) == ("1 added, 2 removed", 0)
    assert [passage.name for passage in kb.search("money bakery")] == ["terms.md", "terms.md"]


def test_only_the_folder_that_is_ingested_loses_documents(kb, folder):
    write(folder, staffing__plan_txt="Hire two.")
    kb.ingest(folder)
    shutil.rmtree(folder / "staffing")
    assert kb.ingest(folder / "staff").removed == []


def test_a_folder_that_is_missing_is_a_failure_and_loses_nothing(kb, folder):
    kb.ingest(folder)
    shutil.rmtree(folder)
    assert "no such file or folder" in kb.ingest(folder).failed[str(folder)]
    assert len(sizes(kb)) == 2


def test_each_bad_file_is_reported_and_costs_no_other(kb, folder):
    write(folder, report_pdf=make_pdf("Sales rose."))
    kb.ingest(folder / "report.pdf")
    write(
        folder, report_pdf=b"%PDF-1.7 cut short", empty_txt="", photo_png="x", **{".secret_txt": "x", "~$a_docx": "x"}
    )
    os.mkfifo(folder / "pipe.txt")
    report = kb.ingest(folder)
    assert str(report) == "2 added, 3 failed, 1 skipped"
    assert "Its earlier version stays" in report.failed[str(folder / "report.pdf")]
    assert "is empty" in report.failed[str(folder / "empty.txt")]
    assert "not a regular file" in report.failed[str(folder / "pipe.txt")]
    assert found(kb, "sales") == ["Sales rose."]


def test_links_in_a_folder_are_not_followed(kb, folder, tmp_path):
    write(tmp_path, outside__salaries_txt="Ana earns a lot.")
    (folder / "file.txt").symlink_to(tmp_path / "outside" / "salaries.txt")
    (folder / "folder").symlink_to(tmp_path / "outside")
    assert str(kb.ingest(folder)) == "2 added, 2 skipped"
    assert str(kb.ingest(folder / "folder")) == "1 added"


def test_a_file_remembers_how_it_was_read(kb, folder):
    write(folder, stock_csv="Stock list\n\nitem,count\nbolt,4\nnut,5\n")
    assert "row 3" in kb.ingest(folder).notes[str(folder / "stock.csv")][0]
    assert kb.ingest(folder / "stock.csv", header_row=0).updated
    assert str(kb.ingest(folder)) == "3 unchanged"
    write(folder, stock_csv="Stock list\n\nitem,count\nbolt,6\nnut,5\n")
    kb.ingest(folder)
    assert found(kb, "bolt") == ["bolt | 6"]


def test_the_readers_limits_can_be_set(kb, folder):
    assert str(kb.ingest(folder, limits=ReadLimits(file_bytes=30))) == "1 added, 1 failed"


def test_chunks_fit_the_embedder_and_follow_a_new_chunk_size():
    words, text = Words(limit=40), {"long": " ".join(f"Sentence number {n} is here." for n in range(99))}
    KnowledgeBase("docs", embedder=words).ingest(texts=text)
    assert 20 < max(map(words.count_tokens, words.seen)) <= 40
    smaller = KnowledgeBase("docs", embedder=words, chunk_tokens=20)
    assert smaller.ingest(texts=text).updated == ["long"]
    assert max(words.count_tokens(passage.text) for passage in smaller.search("sentence", limit=99)) <= 20


@pytest.mark.parametrize("error", [KeyboardInterrupt, ModelError])
def test_an_ingest_that_is_cut_short_keeps_whole_documents_and_goes_on_from_there(kb, words, tmp_path, error):
    def fail(embedder):
        if len(embedder.seen) > 400:
            raise error

    write(tmp_path / "in", a_csv=table("ant"), b_csv=table("bee"))
    words.before = fail
    with pytest.raises(error):
        kb.ingest(tmp_path / "in")
    assert sizes(kb) == {"a.csv": 300}
    words.before = None
    assert (str(kb.ingest(tmp_path / "in")), found(kb, "bee 299")) == (
        "1 added, 1 unchanged",
        ["item: bee | number: 299"],
    )


@pytest.mark.parametrize("write_number", [3, 4])
def test_a_kill_in_the_middle_of_a_write_leaves_the_old_version_whole(kb, tmp_path, journal, write_number):
    write(tmp_path / "in", a_csv=table("ant"), b_csv=table("bee"))
    kb.ingest(tmp_path / "in")
    write(tmp_path / "in", a_csv=table("asp", 310), b_csv=table("bat", 320))
    with Child(ingest_until_killed, tmp_path / "in", write_number) as child:
        assert child.exit_code() == -signal.SIGKILL
    assert (sizes(kb), found(kb, "bee 299")) == ({"a.csv": 310, "b.csv": 300}, ["item: bee | number: 299"])
    assert str(kb.ingest(tmp_path / "in")) == "1 updated, 1 unchanged"
    assert journal.verify().problems == []


def test_processes_that_ingest_at_once_leave_one_copy_that_an_open_base_sees(kb, folder, journal):
    kb.ingest(texts={"faq": "We open at nine."})
    kb.search("open")
    with racing(ingest_in_a_race, [folder], [folder]) as children:
        assert [child.receive() for child in children] == [{}, {}]
    assert len(kb.search("refund", limit=99)) == 4
    assert len(journal.rows("knowledge/docs/pages").all()) == 6


def test_a_search_starts_again_if_a_document_is_replaced_under_it(kb, monkeypatch):
    kb.ingest(texts={"faq": "We open at nine."})
    pages = Storage.pages

    def overtaken(self, keys):
        monkeypatch.setattr(Storage, "pages", pages)
        KnowledgeBase("docs", embedder=Words()).ingest(texts={"faq": "We open at ten."})
        return pages(self, keys)

    monkeypatch.setattr(Storage, "pages", overtaken)
    assert found(kb, "open") == ["We open at ten."]


def test_terms_that_an_older_version_stored_are_not_used(kb, folder, journal):
    kb.ingest(folder)
    rows = journal.rows("knowledge/docs/pages")
    old = {"terms_version": finding.TERMS_VERSION - 1, "terms": []}
    rows.write({key: page | old for key, page in rows.all().items() if key.endswith("index")})
    assert found(keywords(), "bakery") == ["Park behind the bakery."]


def test_altered_or_missing_text_is_refused_and_the_base_can_be_dropped(kb, folder, journal):
    kb.ingest(folder)
    journal.rows("knowledge/docs/pages").drop()
    with pytest.raises(Tampered, match="text is missing"):
        kb.search("refund")
    sql(journal, "UPDATE lockgate_rows SET body = randomblob(99)")
    with pytest.raises(Tampered):
        keywords().documents()
    kb.drop()
    assert (journal.collections(), str(kb.ingest(folder))) == ([], "2 added")


def test_documents_are_removed_by_name_file_or_folder(kb, folder, journal, drive):
    kb.ingest(folder, texts={"faq": "We open at nine.", "motto": "Be kind."})
    with pytest.raises(UsageError, match=r"nothing was removed\. Did you mean 'policy.md'"):
        drive(kb).remove("faq", "polcy.md")
    assert drive(kb).remove("policy.md", "faq") == [str(folder / "policy.md"), "faq"]
    assert drive(kb).remove(folder) == [str(folder / "staff" / "parking.txt")]
    assert [passage.text for passage in kb.search("refund")] == ["Be kind."]
    assert len(journal.rows("knowledge/docs/pages").all()) == 2
    drive(kb).drop()
    assert kb.search("kind") == []


def test_a_name_that_two_documents_have_removes_neither(kb, folder):
    write(folder, old__policy_md="No refunds.")
    kb.ingest(folder / "policy.md", folder / "old")
    with pytest.raises(UsageError, match="2 documents are called"):
        kb.remove("policy.md")


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (lambda: Words("newer"), "was made with words, and is now used with newer"),
        (lambda: Words(dims=64), "has vectors that words no longer gives"),
    ],
)
def test_another_embedder_is_refused_until_the_base_is_changed_over(kb, folder, other, said, drive):
    kb.ingest(folder)
    changed = KnowledgeBase("docs", embedder=other())
    for use in (lambda: changed.search("money"), lambda: changed.ingest(texts={"faq": "Hello."})):
        with pytest.raises(EmbedderChanged, match=said):
            use()
    shutil.rmtree(folder)
    assert str(drive(changed).reembed()) == "2 updated"
    assert changed.search("money")[0].where == "Policy > Returns"
    with pytest.raises(EmbedderChanged):
        kb.search("money")


def test_a_function_that_changed_is_noticed_under_the_same_name_and_size():
    KnowledgeBase("docs", embedder=lambda texts: [[1, 0]] * len(texts)).ingest(texts={"faq": "Hello."})
    with pytest.raises(EmbedderChanged, match="no longer gives"):
        KnowledgeBase("docs", embedder=lambda texts: [[0, 1]] * len(texts)).search("hello")


def test_a_change_over_that_was_cut_short_is_never_searched_and_can_be_finished(kb, tmp_path):
    def interrupt(embedder):
        if len(embedder.seen) >= 300:
            raise KeyboardInterrupt

    write(tmp_path / "in", a_csv=table("ant"), b_csv=table("bee"))
    kb.ingest(tmp_path / "in")
    with pytest.raises(KeyboardInterrupt):
        KnowledgeBase("docs", embedder=Words("newer", 64, before=interrupt)).reembed()
    newer = KnowledgeBase("docs", embedder=Words("newer", 64))
    with pytest.raises(EmbedderChanged, match="half-way"):
        newer.search("bee")
    assert found(keywords(), "bee 7") == ["item: bee | number: 7"]
    assert (str(newer.reembed()), found(newer, "bee 7")) == ("1 updated, 1 unchanged", ["item: bee | number: 7"])


def test_an_embedder_that_was_changed_during_an_ingest_is_not_mixed_in(kb, words):
    words.before = lambda _: KnowledgeBase("docs", embedder=Words("other")).ingest(texts={"first": "Hello."})
    with pytest.raises(EmbedderChanged):
        kb.ingest(texts={"second": "Goodbye."})
    assert sizes(kb) == {"first": 1}


def test_keywords_alone_search_any_base_but_add_only_to_their_own(kb, folder):
    kb.ingest(folder)
    assert (keywords().search("money"), found(keywords(), "bakery")) == ([], ["Park behind the bakery."])
    with pytest.raises(EmbedderChanged, match="used with no embedder"):
        keywords().ingest(folder)


@pytest.mark.parametrize(
    ("use", "said"),
    [
        (lambda kb: kb.ingest(), "nothing to ingest"),
        (lambda kb: kb.ingest(""), "not a path"),
        (lambda kb: kb.remove(""), "not a path"),
        (lambda kb: kb.ingest({"faq": "Hello."}), "texts="),
        (lambda kb: kb.ingest(texts=["Hello."]), "needs a name"),
        (lambda kb: kb.ingest(texts={"": "Hello."}), "non-empty"),
        (lambda kb: kb.ingest(texts={"faq": b"Hello."}), "must be a string"),
        (lambda kb: kb.ingest(".", encodng="utf-8"), "Did you mean 'encoding'"),
        (lambda kb: kb.ingest(".", encoding="utf-9"), "not an encoding"),
        (lambda kb: kb.search(None), "must be a string"),
        (lambda kb: kb.search("a", limit=0), "1 or more"),
        (lambda kb: KnowledgeBase("my docs"), "cannot name"),
        (lambda kb: KnowledgeBase("docs", trusted="no"), "True or False"),
        (lambda kb: KnowledgeBase("docs", shared_with=True), "tenant to share with"),
    ],
)
def test_bad_arguments_are_named(kb, use, said):
    with pytest.raises(UsageError, match=said):
        use(kb)


@pytest.mark.postgres
def test_a_base_on_postgres_is_seen_from_another_connection(postgres, folder):
    with Journal(postgres) as one, Journal(postgres) as other:
        writer, reader = (KnowledgeBase("docs", embedder=Words(), journal=j, shared_with="acme") for j in (one, other))
        writer.ingest(folder)
        assert reader.search("money")[0].where == "Policy > Returns"
        writer.remove("policy.md")
        assert found(reader, "money") == ["Park behind the bakery."]


def test_an_encoding_follows_a_renamed_file_and_gives_way_to_a_byte_order_mark(folder):
    write(folder, towns_txt="Town: Łódź".encode("cp1250"), drinks_txt="Drink: café".encode("utf-8-sig"))
    (kb := keywords()).ingest(folder, encoding="cp1250")
    (folder / "towns.txt").rename(folder / "cities.txt")
    assert kb.ingest(folder).notes == {}
    assert found(kb, "town") + found(kb, "drink") == ["Town: Łódź", "Drink: café"]


def test_auto_has_a_remembered_choice_guessed_again(folder):
    write(folder, drinks_txt="Drink: café")
    (kb := keywords()).ingest(folder, encoding="cp1252")
    kb.ingest(folder, encoding=None)
    assert found(kb, "drink") == ["Drink: cafÃ©"]
    kb.ingest(folder, encoding="auto", delimiter="auto", header_row="auto")
    assert (found(kb, "drink"), str(kb.ingest(folder))) == (["Drink: café"], "3 unchanged")


def test_files_that_are_gone_from_another_folder_are_reported_and_kept(kb, folder):
    kb.ingest(folder, texts={"faq": "We open at nine."})
    report = kb.ingest(moved := folder.rename(folder.with_name("v2")))
    assert report.missing == [str(folder / "policy.md"), str(folder / "staff/parking.txt")]
    assert (str(report), len(kb.documents())) == ("2 added, 2 missing", 5)
    kb.remove(report.missing)
    assert str(kb.ingest(moved)) == "2 unchanged"
