"""`lockgate knowledge`."""

import pytest

from lockgate.memory.knowledge import KnowledgeBase

from support.knowledge import Words, write
from support.stored import sql


@pytest.fixture
def docs(sh):
    write(sh.folder / "docs", faq_md="# Refunds\n\nThey take five days.\u202e", parking_txt="Behind the bakery.")
    return sh.folder / "docs"


def test_documents_are_ingested_searched_listed_and_removed(sh, docs):
    assert sh("knowledge ingest help docs --embedder none") == (0, "help: 2 added.\n", "")
    assert sh("knowledge ingest help docs --embedder none").out == "help: 2 unchanged.\n"
    shown = sh("knowledge search help how long is a refund --embedder none").out
    assert shown.startswith("faq.md, Refunds  ")
    assert ("    They take five days." in shown, "\u202e" in shown) == (True, False)
    assert sh("knowledge search help zebra --embedder none") == (0, "", "No passage matches.\n")
    assert sh("knowledge list").out.splitlines()[1].split() == ["help", "kim", "2", "2", "none"]
    assert sh("knowledge remove help faq.md").out == "Removed 1 document from help.\n"
    assert [line.split()[:2] for line in sh("knowledge list help").out.splitlines()[1:]] == [
        [str(docs.resolve() / "parking.txt"), "1"]
    ]
    assert sh("knowledge remove help --all").out == "Destroyed help.\n"
    assert (sh("knowledge list --json").json, (docs / "faq.md").exists()) == ([], True)


def test_json_is_all_that_is_printed(sh, docs):
    assert len(sh("knowledge ingest help docs --embedder none --json").json["added"]) == 2
    [passage] = sh("knowledge search help bakery --embedder none --json").json
    assert (passage["name"], passage["where"], passage["text"]) == ("parking.txt", "line 1", "Behind the bakery.")
    assert [document["chunks"] for document in sh("knowledge list help --json").json] == [1, 1]
    assert sh("knowledge remove help docs/parking.txt --json").json["removed"] == [passage["source"]]


def test_a_bad_file_is_named_and_fails_the_command_but_not_the_others(sh, docs):
    write(docs, scan_pdf="not a PDF", photo_png="x", stock_csv="Stock\n\nitem,count\nbolt,4\nnut,5\n")
    code, out, err = sh("knowledge ingest help docs --embedder none")
    assert (code, out) == (1, "help: 3 added, 1 failed, 1 skipped.\n")
    skipped, note, error = err.splitlines()
    assert ("photo.png" in skipped, "row 3" in note, error.count("scan.pdf")) == (True, True, 1)
    sh("knowledge ingest help docs/stock.csv --embedder none --header-row 0")
    assert sh("knowledge search help bolt --embedder none --json").json[0]["text"] == "bolt | 4"


def test_a_base_belongs_to_a_user_or_to_a_tenant(sh, docs):
    sh("knowledge ingest own docs --embedder none --user ana")
    sh("knowledge ingest help docs --embedder none --tenant-wide")
    assert [(base["name"], base["user"]) for base in sh("knowledge list --json").json] == [("help", None)]
    assert "add --tenant-wide" in sh("knowledge search help refund").error
    assert "Did you mean 'own'" in sh("knowledge list owns --user ana").error
    assert KnowledgeBase("help", embedder=False, shared_with="default").search("refund")[0].name == "faq.md"


def test_another_embedder_is_refused_until_the_base_is_embedded_again(sh, docs):
    KnowledgeBase("help", embedder=Words()).of("kim").ingest(docs)
    assert "made with words" in sh("knowledge search help refund").error
    command = sh("knowledge ingest help docs --embedder none").error.split("`")[1]
    assert command == "lockgate knowledge ingest help --reembed --embedder none --user kim --tenant default"
    assert sh(command).out == "help: 2 updated.\n"


def test_a_damaged_base_is_refused_and_can_be_destroyed(sh, docs, journal):
    sh("knowledge ingest help docs --embedder none")
    sql(journal, "UPDATE lockgate_collections SET head = randomblob(99)")
    assert "cannot be trusted" in sh("knowledge search help refund --embedder none").error
    assert (sh("knowledge remove help --all").code, sh("knowledge list --json").json) == (0, [])


@pytest.mark.parametrize(
    "line", ["ingest help", "remove help", "remove help faq.md --all", "search help", "list --user ana --tenant-wide"]
)
def test_a_command_that_is_unclear_is_a_usage_error(sh, line):
    assert sh(f"knowledge {line}").code == 2


@pytest.mark.parametrize("owner", ["", "--user ana", "--tenant-wide --tenant acme"])
def test_a_folder_that_was_moved_is_reported_with_the_command_that_removes_it(sh, docs, owner):
    sh(f"knowledge ingest help docs --embedder none {owner}")
    docs.rename(docs.with_name("new docs"))
    code, out, err = sh(f"knowledge ingest help 'new docs' --embedder none {owner}")
    assert (code, out) == (0, "help: 2 added, 2 missing.\n")
    assert sh(err.splitlines()[-1].strip()).out == "Removed 2 documents from help.\n"
    assert sh(f"knowledge ingest help 'new docs' --embedder none {owner}") == (0, "help: 2 unchanged.\n", "")


def test_a_remembered_header_row_is_guessed_again_on_request(sh, docs):
    write(docs, stock_csv="item,count\nbolt,4\n")
    for row in ("0", "auto"):
        sh(f"knowledge ingest help docs --embedder none --header-row {row}")
    assert sh("knowledge search help bolt --embedder none --json").json[0]["text"] == "item: bolt | count: 4"
    assert sh("knowledge ingest help docs --embedder none --header-row first").code == 2
