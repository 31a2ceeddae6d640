"""A validator's errors, each with its field and in plain words."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from redis_store.schemas.pydantic_rules import PARSES_AS

if TYPE_CHECKING:  # Imported late: most processes never see a schema.
    from jsonschema_rs import ValidationError

Fault = tuple[tuple[str | int, ...], str]

MAX_FAULTS = 50
MAX_MESSAGE = 300

_WORDS = {
    "minimum": "{value} is less than the minimum of {rule}",
    "maximum": "{value} is more than the maximum of {rule}",
    "exclusiveMinimum": "{value} must be more than {rule}",
    "exclusiveMaximum": "{value} must be less than {rule}",
    "multipleOf": "{value} is not a multiple of {rule}",
    "minLength": "is too short: the fewest characters allowed is {rule}",
    "maxLength": "is too long: the most characters allowed is {rule}",
    "minItems": "has too few items: the minimum is {rule}",
    "maxItems": "has too many items: the maximum is {rule}",
    "additionalItems": "has too many items: the maximum is {rule}",
    "unevaluatedItems": "has items that are not expected",
    "minProperties": "has too few fields: the minimum is {rule}",
    "maxProperties": "has too many fields: the maximum is {rule}",
    "uniqueItems": "must not hold the same item twice",
    "contains": "does not hold the right number of items of the required kind",
    "const": "must be {rule}",
    "pattern": "{value} is not written in the required form",
    "falseSchema": "is not allowed here",
    "not": "{value} is not allowed here",
    "anyOf": "{value} fits none of the allowed choices",
}
_KINDS = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a group of named fields",
    "null": "empty (null)",
    "date": "a date, such as 2027-01-31",
    "date-time": "a date and time, such as 2027-01-31T14:30:00Z",
    "time": "a time, such as 14:30:00",
    "duration": "a duration, such as P3D for three days or PT90M for 90 minutes",
    "email": "an email address, such as name@example.com",
    "zoneinfo": "a time zone, such as Europe/Paris",
    "uri": "a full address, such as https://example.com",
}


def listed(errors: Iterable["ValidationError"]) -> list[Fault]:
    found: dict[Fault, None] = {}
    for path, message in _each_explained(errors):
        found[path, _cut(message, MAX_MESSAGE)] = None
        if len(found) > MAX_FAULTS:
            return [*list(found)[:MAX_FAULTS], ((), "has more faults than are listed")]
    return list(found)


def _each_explained(errors: Iterable["ValidationError"]) -> Iterator[Fault]:
    """Pydantic's verdict on a value is left out where a keyword has already refused it."""
    refused, verdicts = set(), {}
    for error in errors:
        if error.schema_path[-1:] == [PARSES_AS] and error.kind.name != "propertyNames":
            verdicts[tuple(error.instance_path)] = f"{_shown(error.instance)} {error.message}"
            continue
        for path, message in _explained(error):
            refused.add(path)
            yield path, message
    yield from ((path, message) for path, message in verdicts.items() if path not in refused)


def _explained(error: "ValidationError") -> Iterator[Fault]:
    path, keyword, value = tuple(error.instance_path), error.kind.name, _shown(error.instance)
    rule: Any = next(iter(error.kind.as_dict().values()), None)
    match keyword:
        case "required":
            yield (*path, rule), "is required"
        case "additionalProperties" | "unevaluatedProperties":
            yield from (((*path, name), "is not an expected field") for name in rule)
        case "propertyNames":
            yield (*path, rule.instance), "is not allowed as the name of a field"
        case "type":
            yield path, _must_be(rule, value)
        case "format":
            yield path, f"{value} is not {_KINDS.get(rule, f'a valid {rule}')}"
        case "enum":
            yield path, f"{value} is not one of {', '.join(map(_shown, rule[:MAX_MESSAGE]))}"
        case "anyOf" | "oneOf" if all(rule):
            yield from _explained_choice(error, rule)
        case "oneOf":
            yield path, f"{value} fits several choices, and must fit only one"
        case _:
            if isinstance(rule, float) and rule.is_integer() and abs(rule) < 1e15:
                rule = int(rule)  # pydantic writes a Decimal's bound of 100 as 100.0
            words = _WORDS.get(keyword, "{value} could not be shown to be in the required form")
            yield path, words.format(value=value, rule=_shown(rule))


def _explained_choice(
    error: "ValidationError", choices: list[list["ValidationError"]]
) -> Iterator[Fault]:
    """The faults against the choice that was meant, as told by the value's type and tag."""
    path, value = error.instance_path, _shown(error.instance)

    def broken(choice: list["ValidationError"], keyword: str, depth: int) -> list[Any]:
        here = (e for e in choice if len(e.instance_path) == len(path) + depth)
        return [e.kind for e in here if e.kind.name == keyword]

    typed = [choice for choice in choices if not broken(choice, "type", 0)]
    tagged = [choice for choice in typed if not broken(choice, "const", 1)]
    if not typed:
        types = [name for choice in choices for name in broken(choice, "type", 0)[0].types]
        yield tuple(path), _must_be(types, value)
    elif len(meant := tagged or typed) == 1:
        yield from _each_explained(meant[0])
    else:
        yield tuple(path), _WORDS["anyOf"].format(value=value)


def _must_be(types: list[str], value: str) -> str:
    names = dict.fromkeys(_KINDS[name] for name in types if name != "null") or [_KINDS["null"]]
    return f"must be {' or '.join(names)}, not {value}"


def _shown(value: object) -> str:
    """Short, and without characters that would act on a terminal or a log."""
    if isinstance(value, str | list | dict | bool | None):
        text = json.dumps(value, ensure_ascii=False, default=str)
    else:
        text = str(value)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in _cut(text, 60))


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
