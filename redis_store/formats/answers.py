"""Answers as they are stored, each a JSON array."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, json
from pydantic import BaseModel
from pydantic_core import to_json

from redis_store import fields
from redis_store.errors import InvalidAnswerError, InvalidInputError
from redis_store.formats.decoding import json_array, unpack
from redis_store.models import WorkflowResponse

_DAMAGE = "a stored answer is damaged: erase its run"


class Answer(Struct, array_like=True, gc=False):
    """All are None once the run that was answered has been erased."""

    approved: bool | None = None
    text: str | None = None
    data: Any = None
    responded_by: str | None = None

    def says_the_same(self, other: WorkflowResponse) -> bool:
        first, second = ((a.approved, a.text, a.data) for a in (self, other))
        return fields.canonical_json(first) == fields.canonical_json(second)


_answers, _answer = json.Decoder(list[Answer | None]), json.Decoder(Answer)


def encode(approved: bool | None, text: str | None, data: Any, responded_by: str | None) -> bytes:
    """Validates too."""
    if approved is not None and not isinstance(approved, bool):
        raise InvalidAnswerError("approved: must be True or False")
    try:
        if text is not None:
            fields.check("text", fields.text, text)
        if data is not None:
            if isinstance(data, BaseModel):
                data = fields.check("data", fields.model_json, data)
            fields.check("data", fields.json_value, data)
    except InvalidInputError as error:
        raise InvalidAnswerError(str(error)) from None
    if responded_by is not None:
        fields.check("responded_by", fields.name, responded_by)
    answer = to_json((approved, text, data, responded_by))
    if len(answer) > fields.MAX_CONTENT_BYTES:
        raise InvalidAnswerError("text and data: must be at most 1 MiB together")
    return answer


def parse(stored: Sequence[bytes]) -> list[Answer | None]:
    """None for an empty one."""
    return unpack(_answers.decode, json_array([answer or b"null" for answer in stored]), _DAMAGE)


def decode(stored: bytes) -> Answer:
    return unpack(_answer.decode, stored, _DAMAGE)
