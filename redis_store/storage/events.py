"""Request events as they are stored, each a JSON array, and their join with rows."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import DecodeError, json
from pydantic_core import to_json

from redis_store import fields, schemas
from redis_store.drafts import Drafts
from redis_store.errors import InvalidInputError, StoreError
from redis_store.models import WorkflowPendingRequest, WorkflowRequest, WorkflowRequestForm
from redis_store.storage import rows

_FIELDS = (
    "form",
    "prompt",
    "request_type",
    "response_type",
    "payload",
    "response_schema",
    "checkpoint_id",
)
_Pair = tuple[rows.Values, tuple[Any, ...]]
_requests = Drafts(WorkflowPendingRequest)
_unpack = json.Decoder(list[tuple[WorkflowRequestForm, Any, Any, Any, Any, Any, Any]]).decode
_NO_EVENT = b'["Json",null,null,null,null,null,null]'


def content(request: WorkflowRequest) -> tuple[Any, ...]:
    return (
        request.form,
        request.prompt,
        request.request_type,
        request.response_type,
        request.payload,
        request.response_schema,
    )


def encode(
    field: str, request: WorkflowRequest, checkpoint_id: str | None
) -> tuple[WorkflowRequest, bytes]:
    """The request, validated, and its event."""
    for name in ("prompt", "payload", "response_schema"):
        fields.check(f"{field}.{name}", fields.json_value, getattr(request, name, None))
    request = fields.revalidated(field, WorkflowRequest, request)
    if request.response_schema is not None:
        fields.check(f"{field}.response_schema", schemas.require_usable, request.response_schema)
    event = to_json((*content(request), checkpoint_id))
    if len(event) > fields.MAX_CONTENT_BYTES:
        raise InvalidInputError(
            f"{field}: prompt, payload and response_schema must be at most 1 MiB together"
        )
    return request, event


def _parse(events: Sequence[bytes | None]) -> Sequence[tuple[Any, ...]]:
    try:
        return _unpack(b"[%b]" % b",".join([event or _NO_EVENT for event in events]))
    except (DecodeError, UnicodeError) as error:
        raise StoreError("a stored request event is damaged: erase its run") from error


def decode(event: bytes | None) -> dict[str, Any]:
    return dict(zip(_FIELDS, _parse([event])[0], strict=True))


def _pairs(stored: Sequence[bytes], events: Sequence[bytes | None]) -> Iterable[_Pair]:
    return zip(rows.parse(stored), _parse(events), strict=True)


def _pending(pairs: Iterable[_Pair]) -> list[WorkflowPendingRequest]:
    drafts, new = [], _requests.new
    for (
        (_, answered, response_run, requested, expires, workflow,
         run, tenant, session, request, port, _, _),
        (form, prompt, request_type, response_type, payload, schema, checkpoint),
    ) in pairs:  # fmt: skip
        pending = new()
        pending.run_id = run
        pending.request_id = request
        pending.port_id = port
        pending.form = form
        pending.prompt = prompt
        pending.request_type = request_type
        pending.response_type = response_type
        pending.requested_at = requested
        pending.expires_at = expires
        pending.workflow_name = workflow
        pending.session_id = session
        pending.answered = answered is not None
        pending.last_response_run_id = response_run
        pending.payload = payload
        pending.response_schema = schema
        pending.tenant_id = tenant
        pending.checkpoint_id = checkpoint
        drafts.append(pending)
    return _requests.finish(drafts)


def join(stored: Sequence[bytes], events: Sequence[bytes | None]) -> list[WorkflowPendingRequest]:
    return _pending(_pairs(stored, events))


def join_pairs(reply: Sequence[Any]) -> list[WorkflowPendingRequest]:
    """For replies in which each row is followed by its event."""
    return join(reply[::2], reply[1::2])


def join_run(reply: Sequence[Any]) -> list[WorkflowPendingRequest]:
    """Like `join_pairs`, in the order of a run's events."""
    return _pending(sorted(_pairs(reply[::2], reply[1::2]), key=lambda p: rows.event_order(p[0])))
