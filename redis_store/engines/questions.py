"""Turning what an engine asks into a request that any process can show."""

import json
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from pydantic_core import to_jsonable_python

from redis_store import WorkflowRequest, WorkflowRequestForm

_PROMPT_KEYS = ("prompt", "question", "message", "description")
_PLAIN_FORMS = {"boolean": WorkflowRequestForm.Boolean, "string": WorkflowRequestForm.Text}


def digest(*parts: object) -> str:
    return blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).hexdigest()


def as_json(value: object) -> Any:
    def describe(unknown: Any) -> Any:
        if hasattr(unknown, "to_dict"):
            return unknown.to_dict()
        # Not the default repr: its address would make the question differ in each process.
        return vars(unknown) if hasattr(unknown, "__dict__") else type(unknown).__name__

    return to_jsonable_python(value, fallback=describe, bytes_mode="base64", inf_nan_mode="strings")


@dataclass(frozen=True)
class Pause:
    """One thing that the engine waits for. `key` is the engine's own id for it."""

    key: str
    request: WorkflowRequest


def pause(key: str, occurrence: str, **content: Any) -> Pause:
    """The request's id covers its content, so an answer can reach no other question."""
    request_id = f"{key[:100]}:{digest(key, occurrence, content)[:16]}"
    return Pause(key, WorkflowRequest(request_id=request_id, **content))


def content_of(value: object, schema: dict[str, Any] | None) -> dict[str, Any]:
    """Form, prompt, payload and schema, from a value and the schema of its answer."""
    payload = as_json(value)
    if isinstance(payload, str):
        prompt: str | None = payload
        payload = None
    else:
        named = (payload.get(key) for key in _PROMPT_KEYS) if isinstance(payload, dict) else ()
        prompt = next((text for text in named if isinstance(text, str)), None)
    is_plain = schema is not None and schema.keys() <= {"type", "title", "description"}
    form = _PLAIN_FORMS.get(str(schema.get("type"))) if schema and is_plain else None
    return {
        "form": form or WorkflowRequestForm.Json,
        "prompt": prompt,
        "payload": payload,
        "response_schema": None if form else schema,
    }
