"""The opt-outs from redaction and from inert links: how far each reaches, and that it is on record."""

import pytest

from lockgate import Agent, LockgateWarning, Untrusted, unsafe
from lockgate.testing import ScriptedModel

from support.keys import PROVIDER_KEY, VALUE

LINK, IMAGE = "[a](https://x.test)", "![a](https://x.test)"
SAFE = ["[REDACTED:api-key]", "[REDACTED:smtp]", "[a] (https[:]//x[.]test)", "! [a] (https[:]//x[.]test)"]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("skip_redaction", {0: PROVIDER_KEY}),
        ("allow_links", {2: LINK}),
        ("allow_images", {2: LINK, 3: IMAGE}),
        ("observe_only", {}),
    ],
    ids=range(4),
)
def test_an_opt_out_warns_lifts_only_its_own_protection_and_is_recorded(drive, journal, name, shown):
    journal.vault.set("smtp", VALUE)
    agent = drive(Agent(ScriptedModel(lambda said: said[-1].content)))
    prompt = Untrusted("\n".join([PROVIDER_KEY, VALUE, LINK, IMAGE]))
    with pytest.warns(LockgateWarning, match=name) as warned, getattr(unsafe, name)():
        assert agent.run(prompt, thread="t").output.split("\n") == [shown.get(n, safe) for n, safe in enumerate(SAFE)]
    assert warned[0].filename == __file__
    assert agent.run(prompt, thread="t").output.split("\n") == SAFE
    notes = [tuple(record.body) for record in journal.records("t") if record.kind == "noted"]
    assert notes == [("protection off", {"name": name})]
