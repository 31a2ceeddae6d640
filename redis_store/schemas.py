"""JSON Schemas for answers. No reference is ever fetched."""

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


def require_usable(schema: dict[str, Any]) -> None:
    """Raises ValueError for a schema that would make its request unanswerable."""
    _validator(json.dumps(schema))


def mismatch(schema: dict[str, Any], data: Any) -> str | None:
    """Says where and how the data breaks the schema, if it does."""
    try:
        error = next(iter(_validator(json.dumps(schema)).iter_errors(data)), None)
    except Exception as failure:  # jsonschema lets many kinds through
        return f"data: cannot be checked against the response_schema: {type(failure).__name__}"
    if error is None:
        return None
    path = "".join(f"[{part!r:.64}]" for part in error.absolute_path)
    return f"data{path}: {error.message:.200}"


@lru_cache(maxsize=128)
def _validator(text: str) -> "Validator":
    # Imported late: most processes never see a schema, and jsonschema is slow to import.
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    schema, seen = json.loads(text), set[int]()
    specification = (
        DRAFT202012.detect(schema) if isinstance(schema.get("$schema"), str) else DRAFT202012
    )

    def follow_references(part: Any, resolver: Any) -> None:
        """What a reference leads to may lie where the meta-schema does not look."""
        if not isinstance(part, dict) or id(part) in seen:
            return
        seen.add(id(part))
        resolver = resolver.in_subresource(specification.create_resource(part))
        for pattern in part.get("patternProperties", ()):
            re.compile(pattern)
        for keyword in part.keys() & {"$ref", "$dynamicRef"}:
            target = resolver.lookup(part[keyword])
            if id(target.contents) not in seen:
                dialect.check_schema(target.contents)
            follow_references(target.contents, target.resolver)
        for inner in specification.subresources_of(part):
            follow_references(inner, resolver)

    try:
        dialect = validators.validator_for(schema, default=Draft202012Validator)
        dialect.check_schema(schema)
        follow_references(
            schema, Registry().resolver_with_root(specification.create_resource(schema))
        )
        validator = dialect(schema, registry=Registry())
        validator.is_valid(None)
    except Unresolvable as error:
        raise ValueError(f"refers to {error.ref!r:.200}, which is not inside it") from None
    except RecursionError:
        raise ValueError("refers to itself without end") from None
    except Exception as error:
        fault = error.message if isinstance(error, SchemaError) else str(error)
        raise ValueError(f"is not a valid JSON Schema: {fault:.200}") from None
    return validator
