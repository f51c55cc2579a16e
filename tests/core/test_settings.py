import re

import pytest

from lockgate import Agent, UsageError
from lockgate.core import settings
from lockgate.testing import ScriptedModel

TEXT = "# Café\n[ceilings]\ncost = 2.5\ntokens = 10_000\n\n[witness]\npath = 'café.db'\n"

SAVED_AS = {
    "UTF-8": TEXT.encode(),
    "BOM and CRLF": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": TEXT.replace("\n", "\r").encode(),
    "UTF-16": TEXT.encode("utf-16"),
    "UTF-16 with no mark": TEXT.encode("utf-16-le"),
    "Windows-1252": TEXT.encode("cp1252"),
    "no-break spaces": TEXT.replace(" ", "\xa0").encode(),
    "quoted numbers": TEXT.replace("2.5", '"2.5"').encode(),
}


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_the_file_means_the_same_however_it_was_saved(saved):
    settings.file().write_bytes(saved)
    assert settings.current() == settings.Settings(
        {"cost": 2.5, "tokens": 10_000}, settings.config_folder() / "café.db"
    )


def test_the_environment_overrides_the_file_and_the_working_directory_is_not_read(monkeypatch, tmp_path):
    settings.file().write_bytes(TEXT.encode())
    (tmp_path / "settings.toml").write_text("[ceilings]\nsteps = 1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCKGATE_CEILINGS_COST", "9")
    monkeypatch.setenv("LOCKGATE_CEILINGS_TOKENS", "")
    monkeypatch.setenv("LOCKGATE_WITNESS_URL", "http://127.0.0.1/heads/")
    assert settings.current() == settings.Settings({"cost": 9, "tokens": 10_000}, "http://127.0.0.1/heads")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[ceilings]\ntoken = 1", "Did you mean 'tokens'?"),
        ("[Ceilings]\ntokens = 1", "Did you mean 'ceilings'?"),
        ("cost = 1", "Put it under [ceilings]"),
        ("[ceilings]\ntokens = 1,000", "line 2"),
        ("[ceilings]\ncost = '$5'", "ceilings.cost: '$5' is not a number"),
        ("[ceilings]\ncost = true", "not a number"),
        ("[ceilings]\ncost = nan", "finite"),
        ("[ceilings]\nconcurrency = 0", "1 or more"),
        ("[retention]\nerase_after_days = 0", "leave it out"),
        ('[witness]\npath = "C:\\temp"', "single quotes"),
        ("[witness]\nurl = 'http://witness.invalid'", "needs https"),
        ("[witness]\nurl = 'https://ada:hunter2@witness.invalid'", "no password"),
        ("[witness]\nurl = 'https://witness.invalid'\npath = 'w.db'", "Keep one"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(text, complaint):
    settings.file().write_text(text)
    with pytest.raises(UsageError, match=re.escape(complaint)) as raised:
        settings.current()
    assert str(settings.file()) in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_misspelt_variable_or_a_misnamed_file_stops_a_run(monkeypatch):
    agent = Agent(ScriptedModel(["Hi."]))
    monkeypatch.setenv("LOCKGATE_CEILING_COST", "1")
    with pytest.raises(UsageError, match="Did you mean 'LOCKGATE_CEILINGS_COST'"):
        agent.run("Go")
    monkeypatch.delenv("LOCKGATE_CEILING_COST")
    monkeypatch.setenv("LOCKGATE_CEILINGS_COST", "1")
    settings.file().with_suffix(".toml.txt").write_text("")
    with pytest.raises(UsageError, match=r"Rename it to settings\.toml"):
        agent.run("Go")


def test_each_change_is_recorded_once_when_a_journal_runs_under_it(journal):
    agent = Agent(ScriptedModel(["Hi."]))
    for cost in (1, 1, 2, 2):
        settings.file().write_text(f"[ceilings]\ncost = {cost}")
        agent.run("Go")
    assert [note.body.facts["ceilings"] for note in journal.notes()] == [{}, {"cost": 1}, {"cost": 2}]
