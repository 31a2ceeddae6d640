"""Request events as they are stored, each a JSON array, and their join with rows."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json, to_json

from redis_store import fields, schemas
from redis_store.drafts import Drafts
from redis_store.errors import InvalidInputError
from redis_store.models import WorkflowPendingRequest, WorkflowRequest, WorkflowRequestForm
from redis_store.storage import rows
from redis_store.storage.rows import parse_time

_FIELDS = (
    "form",
    "prompt",
    "request_type",
    "response_type",
    "payload",
    "response_schema",
    "checkpoint_id",
)
_requests = Drafts(WorkflowPendingRequest)
_FORMS = {form.value: form for form in WorkflowRequestForm}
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


def decode(event: bytes | None) -> dict[str, Any]:
    return dict(zip(_FIELDS, from_json(event or _NO_EVENT), strict=True))


def join(stored: Sequence[bytes], events: Sequence[bytes | None]) -> list[WorkflowPendingRequest]:
    asked = from_json(b"[%b]" % b",".join([event or _NO_EVENT for event in events]))
    drafts, new = [], _requests.new
    for (
        (_, answered, response_run, requested, expires, run,
         tenant, request, session, workflow, port, _, _),
        (form, prompt, request_type, response_type, payload, schema, checkpoint),
    ) in zip(rows.parse(stored), asked, strict=True):  # fmt: skip
        pending = new()
        pending.run_id = run
        pending.request_id = request
        pending.port_id = port
        pending.form = _FORMS[form]
        pending.prompt = prompt
        pending.request_type = request_type
        pending.response_type = response_type
        pending.requested_at = parse_time(requested)
        pending.expires_at = expires and parse_time(expires)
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


def join_pairs(reply: Sequence[Any]) -> list[WorkflowPendingRequest]:
    """For replies in which each row is followed by its event."""
    return join(reply[::2], reply[1::2])
