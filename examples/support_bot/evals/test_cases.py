"""Each case as a test. `pytest --lockgate-evals=record` records them again."""

from pathlib import Path

from lockgate.evals import load_suite

test_support = load_suite(Path(__file__).with_name("cases.yaml")).as_test(mode="replay")
