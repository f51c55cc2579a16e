"""Any settings file gives settings that can be recorded, or a `UsageError` that names the file."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockgate import UsageError
from lockgate.core import settings_file
from lockgate.journal.codec import pack

from support.bare import journal  # noqa: F401
from support.garbling import garbled, garblings
from support.properties import fuzzed

PATH = Path("/config/settings.toml")
SOUND = {
    "ceilings.cost": "2.5",
    "ceilings.steps": "10",
    "retention.erase_after_days": "30",
    "witness.url": "'https://witness.invalid:8443/heads'",
    "witness.path": "'~/heads.db'",
    "network.internal_hosts": "['*.corp.invalid', '[::1]:80']",
    "flows.model": "'openai:any'",
    "flows.folders": "['data']",
}
ODD = ["nan", "-inf", "true", "''", "'1e999'", "'~nobody-here/x'", "[[]]", "[1]", "1979-05-27", "'http://['", "-0.0"]

values = st.sampled_from([*SOUND.values(), *ODD]) | st.integers().map(str) | st.text().map(ascii)
texts = st.dictionaries(st.sampled_from([*SOUND]), st.none() | values, max_size=3).map(
    lambda chosen: "".join(f"{key} = {value or SOUND[key]}\n" for key, value in chosen.items())
)
files = st.builds(str.encode, texts, st.sampled_from(["utf-8", "utf-16", "utf-16-be", "utf-32"]))


@fuzzed(100)
@given(files | st.builds(garbled, files, garblings) | st.binary())
def test_any_file_is_read_or_refused(raw):
    try:
        tables = settings_file.read(PATH, raw, {})
    except UsageError as error:
        refusal = str(error)
    else:
        assert pack([tables["ceilings"], tables["retention"]])
        return
    assert str(PATH) in refusal


@pytest.mark.parametrize(
    "text",
    [
        f"ceilings.cost = {'9' * 5000}",
        f"ceilings.cost = {'[' * 5000}",
        f"retention.erase_after_days = {10**400}",
        "network.internal_hosts = {localhost = false}",
    ],
    ids=["long number", "deep list", "endless days", "a table of hosts"],
)
def test_what_no_setting_can_be_is_refused(text):
    with pytest.raises(UsageError, match=r"settings\.toml"):
        settings_file.read(PATH, text.encode(), {})
