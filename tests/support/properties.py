"""Settings for property tests: seeded and quick, unless `LOCKGATE_FUZZ_EXAMPLES` asks for a long, random search."""

import os

from hypothesis import HealthCheck, settings


def fuzzed(examples):
    """A decorator for a Hypothesis test, which tries the same `examples` inputs in every run."""
    asked = os.environ.get("LOCKGATE_FUZZ_EXAMPLES")
    return settings(
        max_examples=int(asked or examples),
        derandomize=not asked,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
