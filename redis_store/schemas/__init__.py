"""JSON Schemas for answers. No reference is ever fetched.

jsonschema-rs cannot be interrupted, and a few lines of schema can cost it hours or all memory. So
only work that is known to be small is done in this process, and the rest in one with limits.
"""

import json
import math
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from redis_store.schemas.compiling import compile_schema, prepared
from redis_store.schemas.generating import schema_of
from redis_store.schemas.keywords import APPLIED
from redis_store.schemas.limited import run_limited
from redis_store.schemas.messages import Fault, listed
from redis_store.schemas.pydantic_rules import without_rules
from redis_store.schemas.weighing import Weigher

if TYPE_CHECKING:  # Imported late: most processes never see a schema.
    from jsonschema_rs import Validator

__all__ = ["faults", "require_usable", "schema_of", "without_rules"]

# Work is small while the schema's weight, times the answer's length, stays under _SMALL_WORK.
_SMALL_WORK, _SMALL_SCHEMA, _SMALL_ANSWER = 4_000_000, 40_000, 8_000


def require_usable(schema: dict[str, Any]) -> None:
    """Raises ValueError for a schema that would make its request unanswerable."""
    _require_usable(json.dumps(schema))


def faults(schema: dict[str, Any], data: Any) -> list[Fault]:
    """Where and how the data breaks the schema; empty if it fits."""
    text, answer = json.dumps(schema), json.dumps(data)
    validator, weight = _small_validator(text)
    if validator and len(answer) <= min(_SMALL_ANSWER, _SMALL_WORK / weight):
        return listed(validator.iter_errors(json.loads(answer)))
    found = run_limited([text, answer], [((), "takes too much work to check: make it smaller")])
    return [(tuple(path), message) for path, message in found]


@lru_cache(maxsize=128)
def _require_usable(text: str) -> None:
    if _small_validator(text)[0]:
        return
    if defect := run_limited([text], "takes too much work to check: make it simpler"):
        raise ValueError(defect)


@lru_cache(maxsize=128)
def _small_validator(text: str) -> tuple["Validator | None", float]:
    """A validator and its weight, if the schema is sound and its cost can be estimated."""
    from jsonschema_rs import RegexOptions

    if len(text) <= _SMALL_SCHEMA and "draft-03" not in text:
        with suppress(Exception):  # the limited process finds out what is wrong, if anything
            schema = prepared(text)
            if (weight := Weigher(schema, APPLIED).weigh()) <= _SMALL_SCHEMA:
                return compile_schema(schema, RegexOptions(size_limit=1 << 18)), weight
    return None, math.inf
