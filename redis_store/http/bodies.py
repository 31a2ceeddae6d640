"""What travels over HTTP: the public models in camelCase, without what is for handlers only."""

from collections.abc import Mapping
from types import GenericAlias
from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from redis_store import Change, WorkflowPendingRequest, WorkflowResponse
from redis_store.fields import MAX_CONTENT_BYTES, MAX_NAME_BYTES
from redis_store.http.problems import Problem

PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_CAMEL_CASE = ConfigDict(alias_generator=to_camel)
_ANY_JSON = {"payload": Any, "data": Any, "response_schema": dict[str, Any] | None}


def _body_of(model: type[BaseModel]) -> Any:
    """A TypedDict, so that a model's own values are serialised without a copy."""
    shown = {
        name: _ANY_JSON.get(name, field.annotation)
        for name, field in model.model_fields.items()
        if name not in ("tenant_id", "checkpoint_id")
    }
    make: Any = TypedDict
    return with_config(_CAMEL_CASE)(make(model.__name__, shown))


PendingRequestsBody: Any = GenericAlias(list, _body_of(WorkflowPendingRequest))
ResponseBody = _body_of(WorkflowResponse)
_requests = TypeAdapter(PendingRequestsBody)
_response = TypeAdapter(ResponseBody)
_change = TypeAdapter(_body_of(Change))


class Counts(BaseModel):
    pending: int
    answered: int


class Identity(BaseModel):
    tenant_id: str = Field(serialization_alias="tenantId")
    name: str
    can_answer: bool = Field(serialization_alias="canAnswer")


class AnswerBody(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, strict=True, extra="forbid")

    request_id: str = Field(min_length=1, max_length=MAX_NAME_BYTES)
    approved: bool | None = None
    text: str | None = None
    data: Any = None


def _json(content: bytes, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(content, status, {**PRIVATE, **(headers or {})}, "application/json")


def requests_json(
    found: list[WorkflowPendingRequest], headers: Mapping[str, str] | None = None
) -> Response:
    return _json(_requests.dump_json(list(map(vars, found)), by_alias=True), headers=headers)


def response_json(response: WorkflowResponse) -> Response:
    return _json(_response.dump_json(vars(response), by_alias=True), 202)


def model_json(model: BaseModel) -> Response:
    return _json(model.model_dump_json(by_alias=True).encode())


def change_event(change: Change) -> bytes:
    data = _change.dump_json(vars(change), by_alias=True)
    return b"id: %b\nevent: %b\ndata: %b\n\n" % (change.cursor.encode(), change.kind.encode(), data)


async def read_answer(request: Request) -> AnswerBody:
    """Stops reading at the limit."""
    too_large = Problem(413, "too_large", "an answer must be at most 1 MiB")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > MAX_CONTENT_BYTES:
        raise too_large
    # Another site's form cannot send this type, and its script needs our consent to.
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise Problem(415, "not_json", "the body must be application/json")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_CONTENT_BYTES:
            raise too_large
    try:
        return AnswerBody.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors()[0]
        place = str(fault["loc"][0])[:64] if fault["loc"] else "body"
        raise Problem(400, "invalid_answer", f"{place}: {fault['msg']}") from None
