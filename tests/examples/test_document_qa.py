"""Questions over the example's own folder."""

import re
import shutil
from pathlib import Path

import pytest
from document_qa import qa

from lockgate.testing import ScriptedModel, call

from support.knowledge import Words, write

HANDBOOK = Path(qa.__file__).with_name("handbook")


def careful(messages):
    """Searches if it has been shown nothing, and then cites the first passage."""
    marker = re.search(r"\[cite-\w+\]", messages[-1].content)
    return f"At eight {marker[0]}." if marker else call("search", query=messages[-1].content)


@pytest.mark.parametrize("as_agent", [False, True])
def test_an_answer_is_printed_with_its_source(as_agent, capsys):
    qa.show(qa.answer(qa.knowledge_of(HANDBOOK, Words()), ScriptedModel(careful), "Zurich opens?", as_agent=as_agent))
    assert re.fullmatch(r"At eight (\S+)\.\n\nSources:\n  \1 offices.csv, row 2\n", capsys.readouterr().out)


def test_a_made_up_source_is_called_that(capsys):
    model = ScriptedModel(["99 days [cite-abc123].\x1b[2J"])
    qa.show(qa.answer(qa.knowledge_of(HANDBOOK, Words()), model, "annual leave"))
    printed = capsys.readouterr().out
    assert "The model was shown:\n  staff.md, Staff handbook > Leave\n" in printed
    assert ("[cite-abc123] is made up" in printed, "\x1b" in printed) == (True, False)


def test_one_folder_can_be_searched_by_meaning_and_then_by_keywords_alone():
    found = [qa.knowledge_of(HANDBOOK, embedder).search("Zurich")[0].where for embedder in (Words(), False)]
    assert found == ["row 2", "row 2"]


def test_each_folder_has_its_own_base_and_a_bad_file_is_named(tmp_path, capsys):
    qa.knowledge_of(HANDBOOK, Words())
    shutil.copy(HANDBOOK / "staff.md", tmp_path)
    write(tmp_path, scan_pdf="not a PDF")
    assert [document.name for document in qa.knowledge_of(tmp_path, Words()).documents()] == ["staff.md"]
    assert "Left out 'scan.pdf'" in capsys.readouterr().err
