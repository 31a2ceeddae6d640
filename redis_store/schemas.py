"""JSON Schemas for answers. No reference is ever fetched."""

import json
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


def require_usable(schema: dict[str, Any]) -> None:
    """Raises ValueError for a schema that would make its request unanswerable."""
    _validator(json.dumps(schema))


def mismatch(schema: dict[str, Any], data: Any) -> str | None:
    """Says where and how the data breaks the schema, if it does."""
    from referencing.exceptions import Unresolvable

    try:
        error = next(iter(_validator(json.dumps(schema)).iter_errors(data)), None)
    except (RecursionError, Unresolvable, ArithmeticError):
        return "data: cannot be checked against the response_schema"
    if error is None:
        return None
    path = "".join(f"[{part!r:.64}]" for part in error.absolute_path)
    return f"data{path}: {error.message:.200}"


@lru_cache(maxsize=128)
def _validator(text: str) -> "Validator":
    # Imported late: most processes never see a schema, and jsonschema is slow to import.
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    def resolve_all(resource: Resource[Any], resolver: Any) -> None:
        resolver = resolver.in_subresource(resource)
        if isinstance(resource.contents, dict):
            for keyword in resource.contents.keys() & {"$ref", "$dynamicRef"}:
                resolver.lookup(resource.contents[keyword])
        for inner in resource.subresources():
            resolve_all(inner, resolver)

    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("is not a valid JSON Schema: $schema must be text")
    dialect = validators.validator_for(schema, default=Draft202012Validator)
    try:
        dialect.check_schema(schema)
        root = Resource.from_contents(schema, default_specification=DRAFT202012)
        resolve_all(root, Registry().resolver_with_root(root))
        validator = dialect(schema, registry=Registry())
        validator.is_valid(None)
    except SchemaError as error:
        raise ValueError(f"is not a valid JSON Schema: {error.message:.200}") from None
    except Unresolvable as error:
        raise ValueError(f"refers to {error.ref!r:.200}, which is not inside it") from None
    except RecursionError:
        raise ValueError("refers to itself without end") from None
    return validator
