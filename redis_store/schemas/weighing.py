"""Estimating what a schema costs to check."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from redis_store.schemas.keywords import APPLIED, BY_NAME, UNEVALUATED, subschemas

_SUBSCHEMA_WEIGHT, _PATTERN_WEIGHT = 100, 2_000
_BASE = "json-schema:///"
_REFERENCES = {"$ref", "$dynamicRef", "$recursiveRef"}
# A fault against "not" holds a copy of its whole subschema.
_WEIGHTLESS = (APPLIED | BY_NAME | {"title", "description", "default", "examples"}) - {"not"}


class CycleError(Exception):
    """A reference leads back to itself."""


class Weigher:
    """Weighs a schema as if its references were written out, following only some keywords."""

    def __init__(self, schema: dict[str, Any], keywords: set[str]) -> None:
        from jsonschema_rs import Registry

        self._schema, self._keywords = schema, keywords
        self._root = Registry([(_BASE, schema)], retriever=self._refuse).resolver(_BASE)
        self._id = "id" if "draft-04" in schema.get("$schema", "") else "$id"
        self._is_new = "draft-0" not in schema.get("$schema", "")
        self._weights: dict[tuple[str, str], float | None] = {}

    @staticmethod
    def _refuse(uri: str) -> Any:
        raise LookupError(uri)

    def weigh(self) -> float:
        """Infinite where the weight says nothing about the cost."""
        text = json.dumps(self._schema)
        words = UNEVALUATED | {"$dynamicRef", "$recursiveRef", "regex"}
        # Flags such as (?i) make a pattern slow to compile, however small the result is.
        if any(f'"{word}"' in text for word in words) or re.search(r"\(\?[a-zA-Z]", text):
            return math.inf
        return self._weight(self._schema, self._enter(self._schema, self._root))

    def heaviest(self) -> float:
        return max(self._weights_within(self._schema, self._root))

    def _weights_within(self, part: Any, resolver: Any) -> Iterator[float]:
        if isinstance(part, dict):
            resolver = self._enter(part, resolver)
            yield self._weight(part, resolver)
            for inner in subschemas(part, APPLIED | BY_NAME):
                yield from self._weights_within(inner, resolver)

    def _enter(self, part: Any, resolver: Any) -> Any:
        """A part that has an id is the base of the references in it."""
        if isinstance(part, dict) and self._id in part and (self._is_new or "$ref" not in part):
            return resolver.lookup(part[self._id]).resolver
        return resolver

    def _weight(self, part: Any, resolver: Any) -> float:
        if not isinstance(part, dict):
            return _SUBSCHEMA_WEIGHT
        patterns = ("pattern" in part) + len(part.get("patternProperties", ()))
        weight: float = _SUBSCHEMA_WEIGHT + _PATTERN_WEIGHT * patterns
        weight += sum(len(str(part[key])) for key in part.keys() - _WEIGHTLESS)
        weight += _SUBSCHEMA_WEIGHT * len(part.get("required", ()))
        for names in subschemas(part, {"dependencies", "dependentRequired"}):
            weight += _SUBSCHEMA_WEIGHT * len(names) if isinstance(names, list) else 0
        for keyword in part.keys() & _REFERENCES:
            weight += self._target_weight(part[keyword], resolver)
        for inner in subschemas(part, self._keywords):
            weight += self._weight(inner, self._enter(inner, resolver))
        return weight

    def _target_weight(self, reference: str, resolver: Any) -> float:
        key = (resolver.base_uri, reference)
        if key not in self._weights:
            self._weights[key] = None
            target = resolver.lookup(reference)
            self._weights[key] = self._weight(target.contents, target.resolver)
        if (weight := self._weights[key]) is None:
            raise CycleError
        return weight
