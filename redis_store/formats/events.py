"""Request events as they are stored, each a JSON array, and their join with rows."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import repeat
from typing import Any

from msgspec import Struct, json
from pydantic_core import to_json

from redis_store import fields, schemas
from redis_store.errors import InvalidInputError
from redis_store.formats import routing, rows
from redis_store.formats.codes import Form
from redis_store.formats.decoding import json_array, unpack
from redis_store.formats.unvalidated import Unvalidated
from redis_store.models import WorkflowPendingRequest, WorkflowRequest, WorkflowRequestForm

_DAMAGE = "a stored request event is damaged: erase its run"


class Event(Struct, array_like=True, gc=False):
    form: WorkflowRequestForm = WorkflowRequestForm.Json
    prompt: Any = None
    request_type: Any = None
    response_type: Any = None
    payload: Any = None
    response_schema: Any = None
    checkpoint_id: Any = None


_requests = Unvalidated(WorkflowPendingRequest)
_events, _event = json.Decoder(list[Event]), json.Decoder(Event)
_NO_EVENT = b"[]"
# Without a schema, and with one.
_FORMS = {
    WorkflowRequestForm.Json: (Form.JSON, Form.JSON_WITH_SCHEMA),
    WorkflowRequestForm.Boolean: (Form.BOOLEAN, Form.BOOLEAN_WITH_SCHEMA),
    WorkflowRequestForm.Text: (Form.TEXT, Form.TEXT),
    WorkflowRequestForm.PlanReview: (Form.PLAN_REVIEW, Form.PLAN_REVIEW),
}
Content = WorkflowRequest | WorkflowPendingRequest | Event


def _content(asked: Content) -> tuple[Any, ...]:
    return (
        str(asked.form),  # encoders are slow to find an enum's value
        asked.prompt,
        asked.request_type,
        asked.response_type,
        asked.payload,
        asked.response_schema,
    )


def form_of(asked: Content) -> Form:
    return _FORMS[asked.form][asked.response_schema is not None]


def digest(port_id: str, asked: Content) -> bytes:
    """Tells whether a request that is published again asks the same."""
    has_json = asked.payload is not None or asked.response_schema is not None
    encode = fields.canonical_json if has_json else fields.canonical_texts
    *content, schema = _content(asked)
    parts = (port_id, *content, schema and schemas.without_rules(schema))
    return blake2b(encode(parts), digest_size=16).digest()


def checked(field: str, request: WorkflowRequest) -> WorkflowRequest:
    """Sizes first, so that a huge value is refused before the model walks it."""
    for name in ("payload", "response_schema"):
        if (value := getattr(request, name, None)) is not None:
            fields.check(f"{field}.{name}", fields.json_value, value)
    request = fields.revalidated(field, WorkflowRequest, request)
    if request.prompt is not None:
        fields.check(f"{field}.prompt", fields.text, request.prompt)
    return request


def encode(field: str, asked: Content, checkpoint_id: str | None) -> bytes:
    parts = [*_content(asked), checkpoint_id]
    while parts[-1] is None:  # a short event keeps its row's hash compact
        parts.pop()
    event = to_json(parts)
    if len(event) > fields.MAX_CONTENT_BYTES:
        raise InvalidInputError(
            f"{field}: prompt, payload and response_schema must be at most 1 MiB together"
        )
    return event


def parse_one(event: bytes | None) -> Event:
    return unpack(_event.decode, event or _NO_EVENT, _DAMAGE)


def join(
    stored: Sequence[bytes],
    events: Sequence[bytes | None],
    marks: Sequence[bytes | None] = (),
    routings: Sequence[bytes | None] = (),
) -> list[WorkflowPendingRequest]:
    """The four are columns of the same rows. The last two may be empty."""
    asked = unpack(_events.decode, json_array([event or _NO_EVENT for event in events]), _DAMAGE)
    people = map(routing.decode, routings) if any(routings) else repeat(routing.EVERYONE)
    return _requests_of(
        zip(rows.parse(stored), asked, rows.parse_marks(marks), people, strict=False)
    )


def join_one(
    row: bytes, event: bytes | None, mark: bytes | None, people: bytes | None
) -> WorkflowPendingRequest:
    parsed = rows.parse_one(row), parse_one(event), rows.parse_mark(mark), routing.decode(people)
    return _requests_of((parsed,))[0]


def _requests_of(
    parsed: Iterable[tuple[rows.Row, Event, rows.Mark | None, routing.People]],
) -> list[WorkflowPendingRequest]:
    blanks, blank = [], _requests.blank
    for row, event, mark, who in parsed:
        pending = blank()
        pending.run_id = row.run_id
        pending.request_id = row.request_id
        pending.port_id = row.port_id
        pending.form = event.form
        pending.prompt = event.prompt
        pending.request_type = event.request_type
        pending.response_type = event.response_type
        pending.requested_at = row.requested_at
        pending.expires_at = row.expires_at
        pending.workflow_name = row.workflow_name
        pending.session_id = row.session_id
        pending.answered = mark is not None
        pending.last_response_run_id = (
            row.unmarked_response_run_id if mark is None else mark.response_run_id
        )
        pending.payload = event.payload
        pending.response_schema = event.response_schema
        pending.tenant_id = row.tenant_id
        pending.checkpoint_id = event.checkpoint_id
        pending.assignee, pending.group, pending.excluded = who
        blanks.append(pending)
    return _requests.finish(blanks)
