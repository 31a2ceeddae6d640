"""The question hash: what the inbox keeps about a logical request."""

from hashlib import blake2b
from typing import Any
from uuid import UUID

from pydantic_core import from_json, to_json

from redis_store import fields
from redis_store.errors import InvalidAnswerError, InvalidInputError, StoreError
from redis_store.models import (
    DeliveryKind,
    FailedDelivery,
    WorkflowRequest,
    WorkflowRequestForm,
    WorkflowResponse,
    WorkflowResponseStatus,
)
from redis_store.positions import from_stamp, to_cursor
from redis_store.storage import events
from redis_store.storage.keys import END

_ERASED_ANSWER = b"[null,null,null,null]"


def _digest(value: Any) -> bytes:
    return blake2b(fields.canonical_json(value), digest_size=16).digest()


def content_digest(request: WorkflowRequest) -> bytes:
    return _digest((request.port_id, *events.content(request)))


def form_letter(request: WorkflowRequest) -> str:
    """The form's initial, or S for JSON that has a schema."""
    has_schema = request.form is WorkflowRequestForm.Json and request.response_schema is not None
    return "S" if has_schema else request.form[0]


def encode_answer(
    approved: bool | None, text: str | None, data: Any, responded_by: str | None
) -> tuple[bytes, bytes]:
    """The answer, validated, and the digest that tells whether another is the same."""
    if approved is not None and not isinstance(approved, bool):
        raise InvalidAnswerError("approved: must be True or False")
    try:
        fields.check("text", fields.text, "" if text is None else text)
        fields.check("data", fields.json_value, data)
    except InvalidInputError as error:
        raise InvalidAnswerError(str(error)) from None
    if responded_by is not None:
        fields.check("responded_by", fields.name, responded_by)
    answer = to_json((approved, text, data, responded_by))
    if len(answer) > fields.MAX_CONTENT_BYTES:
        raise InvalidAnswerError("text and data: must be at most 1 MiB together")
    return answer, _digest((approved, text, data))


class Question:
    """The reply of describe_question in lua/include/questions.lua."""

    def __init__(self, described: list[Any]) -> None:
        self._id, flat, checkpoint, self._answer = described
        self.session_id, self.request_id = (part.decode() for part in self._id.split(END))
        self.checkpoint_id: str | None = checkpoint and checkpoint.decode()
        self.fields: dict[bytes, bytes] = dict(zip(flat[::2], flat[1::2], strict=True))

    @property
    def kind(self) -> DeliveryKind:
        return DeliveryKind(self.fields[b"outcome"].decode())

    @property
    def workflow_name(self) -> str:
        return self.fields[b"workflow"].decode()

    @property
    def source_run_id(self) -> UUID:
        return UUID(bytes=self.fields[b"source"])

    @property
    def attempts(self) -> int:
        return int(self.fields.get(b"attempts", 0))

    def response(self, tenant_id: str) -> WorkflowResponse:
        if self._answer is None and b"answer_digest" in self.fields:
            raise StoreError(f"the answer to request {self.request_id!r} was deleted by hand")
        approved, text, data, responded_by = from_json(self._answer or _ERASED_ANSWER)
        return WorkflowResponse(
            tenant_id=tenant_id,
            response_run_id=UUID(bytes=self.fields[b"response_run"]),
            source_run_id=self.source_run_id,
            session_id=self.session_id,
            request_id=self.request_id,
            workflow_name=self.workflow_name,
            approved=approved,
            text=text,
            data=data,
            responded_by=responded_by,
            responded_at=from_stamp(self.fields[b"responded_at"]),
            status=WorkflowResponseStatus(self.fields[b"status"].decode()),
            checkpoint_id=self.checkpoint_id,
        )

    def failure(self) -> FailedDelivery:
        return FailedDelivery(
            kind=self.kind,
            session_id=self.session_id,
            request_id=self.request_id,
            run_id=self.source_run_id,
            workflow_name=self.workflow_name,
            attempts=self.attempts,
            last_error=self.fields[b"error"].decode(),
            failed_at=from_stamp(self.fields[b"failed_at"]),
            cursor=to_cursor(self.fields[b"failed_at"] + self._id),
        )
