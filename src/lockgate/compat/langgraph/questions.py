"""LangGraph's `interrupt`, which can hold the answer to a schema."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from lockgate.core.errors import LockgateWarning, WrongType, describe
from lockgate.gate import questions
from lockgate.gate.scope import Pause
from lockgate.graph.schema import as_model
from lockgate.journal.catalog import is_typed_dict


def interrupt(value: Any, *, response_schema: Any = None) -> Any:
    """Pause the run with a question, and return the answer. See `lockgate.interrupt`.

    With a class as `response_schema`, the answer is made into one, and the question is asked again if it does not fit.
    """
    if response_schema is None or isinstance(response_schema, dict):
        return questions.interrupt(value)
    parse, fault = _parser(response_schema), None
    while True:
        try:
            answer = questions.interrupt(value)
        except Pause:
            if fault:
                warnings.warn(f"The answer does not fit, so the question is asked again. {fault}", LockgateWarning, 2)
            raise
        try:
            return parse(answer)
        except ValueError as error:  # The answer is on record, so raising would do so at every resume.
            fault = describe(error)


def _parser(schema: Any) -> Callable[[Any], Any]:
    from pydantic import PydanticUserError, TypeAdapter

    try:
        if not is_typed_dict(schema):
            return TypeAdapter(schema).validate_python
        model = as_model(schema, "Answer")
    except PydanticUserError as error:
        raise WrongType(f"{schema!r} is not a response_schema. Use a model, a TypedDict or a dataclass.") from error
    return lambda answer: {k: v for k, v in model.model_validate(answer) if k in answer}
