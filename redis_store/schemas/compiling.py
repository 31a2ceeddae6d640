"""From a stored schema to a validator that reads it as JSON Schema and pydantic do."""

import json
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from redis_store.schemas.keywords import parts_of
from redis_store.schemas.pydantic_rules import PARSES_AS, RULES, ParsesAs
from redis_store.schemas.string_formats import string_formats

if TYPE_CHECKING:  # Imported late: most processes never see a schema.
    from jsonschema_rs import Validator

_DRAFT = re.compile(r"https?://json-schema\.org/(draft-0[467]|draft/20(19-09|20-12))/schema#?")

# To pydantic these classes cover every script; jsonschema-rs would narrow them to ASCII.
_CLASSES = {
    r"\d": r"\p{Nd}",
    r"\D": r"\P{Nd}",
    r"\w": r"\p{L}\p{Nl}\p{M}\p{Nd}\p{Pc}",
    r"\W": r"\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\p{S}\p{Z}\p{C}\p{No}",
}
_ESCAPES = {name: f"[{members}]" for name, members in _CLASSES.items()} | {r"\A": "^", r"\Z": "$"}
# Some versions of pydantic give Decimal a pattern that refuses their own "1E+3".
_PYDANTIC_DECIMAL = "^(?!^[-+.]*$)[+-]?0*"


def compile_schema(schema: dict[str, Any], patterns: Any) -> "Validator":
    from jsonschema_rs import validator_for

    return validator_for(
        schema,
        offline=True,
        validate_formats=True,
        formats=string_formats(),
        keywords={PARSES_AS: ParsesAs},
        pattern_options=patterns,
    )


def compile_stored(schema: dict[str, Any], patterns: Any) -> "Validator":
    """Leaves out each rule that only an earlier version could read, so its request can end."""
    from jsonschema_rs import ValidationError

    while True:
        try:
            return compile_schema(schema, patterns)
        except ValidationError as error:
            if error.kind.name == "$ref":
                parts = [part for part in parts_of(schema) if "#" not in part.get("$ref", "#")[:1]]
                parts = [part for part in parts if "json-schema.org/" in part["$ref"]] or parts
                del (parts or [part for part in parts_of(schema) if "$ref" in part])[0]["$ref"]
                continue
            holder, key, part = schema, None, schema
            for step in error.instance_path:
                if isinstance(part, dict):
                    holder, key = part, str(step)
                part = part[str(step)] if isinstance(part, dict) else part[step]
            if key is None:
                raise
            del holder[key]


def prepared(text: str) -> dict[str, Any]:
    """The schema, with its draft, references and patterns spelled as jsonschema-rs needs them."""
    schema: dict[str, Any] = json.loads(text)
    for part in parts_of(schema):
        if isinstance(rules := part.pop(RULES, None), dict):
            part.update(rules)
        if isinstance(draft := part.get("$schema"), str):
            part["$schema"] = draft.replace("draft-03", "draft-04")
            if not _DRAFT.fullmatch(part["$schema"]):
                del part["$schema"]
        for keyword in ("$id", "id", "$ref"):
            if isinstance(part.get(keyword), str):
                part[keyword] = _as_uri(part[keyword])
        if part.get("additionalProperties") is False:
            part.setdefault("properties", {})  # or its fault does not name the field
        if isinstance(part.get("pattern"), str):
            part["pattern"] = _respelled(part["pattern"])
        if isinstance(rules := part.get("patternProperties"), dict):
            part["patternProperties"] = {_respelled(key): rule for key, rule in rules.items()}
    return schema


def _as_uri(reference: str) -> str:
    """People leave spaces and accents unescaped. A pointer may also lead through a pattern."""
    key = r"(?<=/patternProperties/)[^/]+"
    reference = re.sub(key, lambda found: quote(_respelled(unquote(found[0]))), reference)
    return quote(reference, safe="%/:?#@!$&'()*+,;=")


def _respelled(pattern: str) -> str:
    def respell(token: re.Match[str]) -> str:
        if token[0].startswith("["):
            return re.sub(r"\\.", lambda escape: _CLASSES.get(escape[0], escape[0]), token[0])
        return _ESCAPES.get(token[0], token[0])

    if pattern.startswith(_PYDANTIC_DECIMAL):
        pattern += r"|^-?[0-9](\.[0-9]+)?E[-+][0-9]{1,9}$"
    return re.sub(r"\\.|\[(?:\\.|[^\]])*+\]?", respell, pattern)
