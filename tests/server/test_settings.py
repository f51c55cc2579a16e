"""Variables that are nearly the server's are pointed out."""

import os

import pytest

from lockgate.server.settings import near_misses


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("LOCKGATE_DAILY_COSTS", "LOCKGATE_DAILY_COST"),
        ("LOCKGATE_DRAIN_SECS", "LOCKGATE_DRAIN_SECONDS"),
        ("lockgate_public_url", "LOCKGATE_PUBLIC_URL"),
        ("LOCKGATE_JOURNAL_URL", "LOCKGATE_JOURNAL"),
    ],
)
def test_a_near_miss_names_what_was_meant(monkeypatch, name, meant):
    monkeypatch.setattr(os, "environ", {name: "1"})
    assert near_misses() == [f"{name} is not a setting, and has no effect. Did you mean {meant}?"]


def test_settings_and_unrelated_variables_draw_no_warning(monkeypatch):
    names = ["DAILY_COST", "KEY", "NEW_KEY", "HOME", "APP", "CEILINGS_COST", "IS_RELOADED", "PORT", "SERVICE_HOST"]
    monkeypatch.setattr(os, "environ", {f"LOCKGATE_{name}": "1" for name in names} | {"DAILY_COSTS": "1"})
    assert near_misses() == []
