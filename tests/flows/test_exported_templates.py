"""The templates' own tests, with each template exported to Python."""

from functools import partial

import pytest
from flows import test_templates
from flows.test_export import loaded
from flows.test_templates import TEMPLATES, chat, shop, start  # noqa: F401

from lockgate.flows import program
from lockgate.flows.export import to_python

JOBS = tuple(f"test_{name}_" for name in TEMPLATES)
globals().update({name: test for name, test in vars(test_templates).items() if name.startswith(JOBS)})


@pytest.fixture(autouse=True)
def exported(monkeypatch):
    def compile_flow(flow, host, **options):
        monkeypatch.setattr(program, "flow", partial(program.flow, **options))
        return loaded(to_python(flow, host=host), host, monkeypatch).flow

    monkeypatch.setattr(test_templates, "compile_flow", compile_flow)
