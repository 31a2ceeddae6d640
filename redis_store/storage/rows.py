"""Rows as they are stored: a JSON array, ready to send, and an entry in their logical request.

The values that change come first, so that a script rewrites a row without parsing it:

    closed_at, answered_at, last_response_run_id, requested_at, expires_at, run,
    tenant, request, session, workflow, port, event_sequence, published
"""

from collections.abc import Iterable
from datetime import datetime
from operator import attrgetter
from typing import Any
from uuid import UUID

from pydantic_core import SchemaValidator, ValidationError, core_schema, to_json

from redis_store.cursors import NEVER, to_stamp
from redis_store.drafts import Drafts
from redis_store.errors import StoreError
from redis_store.fields import MAX_NAME_BYTES
from redis_store.models import WorkflowRequestRecord, WorkflowRequestStatus
from redis_store.storage.keys import workflow_fingerprint

_OPEN, _CLOSED = WorkflowRequestStatus.Open, WorkflowRequestStatus.Closed
_records = Drafts(WorkflowRequestRecord)
parse_time = datetime.fromisoformat
event_order = attrgetter("event_sequence", "request_id")


def _row_schema(
    time: core_schema.CoreSchema, name: core_schema.CoreSchema, number: core_schema.CoreSchema
) -> core_schema.CoreSchema:
    run, maybe = core_schema.uuid_schema(), core_schema.nullable_schema
    times_and_runs = [maybe(time), maybe(time), maybe(run), time, maybe(time), run]
    texts = [name, name, name, name, core_schema.str_schema()]
    return core_schema.tuple_schema([*times_and_runs, *texts, number, number])


# Times stay text here: datetime.fromisoformat is quicker than pydantic, and gives datetime.UTC.
_read = SchemaValidator(
    core_schema.list_schema(
        _row_schema(core_schema.str_schema(), core_schema.str_schema(), core_schema.int_schema())
    ),
).validate_json

_is_sound = SchemaValidator(
    _row_schema(
        core_schema.datetime_schema(tz_constraint=0),
        core_schema.str_schema(pattern=r"[^\s\x1c-\x1f]"),
        core_schema.int_schema(ge=0, lt=1 << 64),
    ),
    {"strict": True},
).isinstance_python


def parse(rows: Iterable[bytes]) -> list[tuple[Any, ...]]:
    try:
        values: list[tuple[Any, ...]] = _read(b"[%b]" % b",".join(rows))
    except ValidationError as error:
        raise StoreError("a stored row is damaged: run check to find it") from error
    return values


def decode(rows: Iterable[bytes]) -> list[WorkflowRequestRecord]:
    drafts, new = [], _records.new
    for (
        closed, answered, response_run, requested, expires, run,
        tenant, request, session, workflow, port, sequence, _,
    ) in parse(rows):  # fmt: skip
        record = new()
        record.tenant_id = tenant
        record.run_id = run
        record.request_id = request
        record.session_id = session
        record.workflow_name = workflow
        record.port_id = port
        record.event_sequence = sequence
        record.requested_at = parse_time(requested)
        record.expires_at = expires and parse_time(expires)
        record.status = _CLOSED if closed else _OPEN
        record.answered_at = answered and parse_time(answered)
        record.last_response_run_id = response_run
        record.closed_at = closed and parse_time(closed)
        drafts.append(record)
    return _records.finish(drafts)


def _values(record: WorkflowRequestRecord, published: bool) -> tuple[Any, ...]:
    return (
        record.closed_at,
        record.answered_at,
        record.last_response_run_id,
        record.requested_at,
        record.expires_at,
        record.run_id,
        record.tenant_id,
        record.request_id,
        record.session_id,
        record.workflow_name,
        record.port_id,
        record.event_sequence,
        int(published),
    )


def compact(times_and_runs: object) -> bytes:
    """JSON with ISO 8601's basic format and UUIDs as bare digits, to save memory in each row."""
    return to_json(times_and_runs).translate(None, b"-:")


def _dump(values: tuple[Any, ...]) -> bytes:
    return b"%b,%b" % (compact(values[:6])[:-1], to_json(values[6:])[1:])


def encode(
    record: WorkflowRequestRecord, *, published: bool = False
) -> tuple[WorkflowRequestRecord, bytes]:
    """The record, validated, and its JSON.

    `model_copy` skips validation, and one bad row would break its tenant's pages. So each record
    gets a quick check here, and the model's own when that leaves a doubt.
    """
    values = _values(record, published)
    if _is_sound(values) and len(row := _dump(values)) <= MAX_NAME_BYTES:
        return record, row
    record = WorkflowRequestRecord.model_validate(vars(record))
    return record, _dump(_values(record, published))


def entry(record: WorkflowRequestRecord, *, state: bytes = b"o", published: bool = False) -> bytes:
    """The row's entry without its ordinal, as lua/include/requests.lua lays it out."""
    return b"%b%d%d%b%b%b%b" % (
        state,
        published,
        record.answered_at is not None,
        workflow_fingerprint(record.workflow_name),
        to_stamp(record.requested_at),
        record.run_id.bytes,
        to_stamp(record.expires_at) if record.expires_at else NEVER,
    )


def published_tail(
    tenant: str, run: UUID, request: str, session: str, workflow: str, port: str, sequence: int
) -> bytes:
    """The end of a row whose times and marks the server fills in."""
    return b",%b,%b" % (
        compact(run),
        to_json((tenant, request, session, workflow, port, sequence, 1))[1:],
    )


def is_published(row: bytes) -> bool:
    return row.endswith(b"1]")
