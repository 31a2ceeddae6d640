"""Rows as they are stored: a MessagePack array, and an entry in their logical request."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Any
from uuid import UUID

from msgspec import DecodeError, msgpack
from pydantic_core import SchemaValidator, core_schema

from redis_store.drafts import Drafts
from redis_store.errors import StoreError
from redis_store.fields import MAX_NAME_BYTES
from redis_store.models import WorkflowRequestRecord, WorkflowRequestStatus
from redis_store.positions import NEVER, to_stamp
from redis_store.storage.keys import workflow_fingerprint

# What scripts read or write comes first: see lua/include/row_format.lua.
Values = tuple[
    datetime | None,  # closed_at
    datetime | None,  # answered_at
    UUID | None,  # last_response_run_id
    datetime,  # requested_at
    datetime | None,  # expires_at
    str,  # workflow_name
    UUID,  # run_id
    str,  # tenant_id
    str,  # session_id
    str,  # request_id
    str,  # port_id
    int,  # event_sequence
    bool,  # whether it was published, and so has an event; last, for is_published
]

_OPEN, _CLOSED = WorkflowRequestStatus.Open, WorkflowRequestStatus.Closed
_ARRAY_32, _TRUE = b"\xdd", b"\xc3"
_records = Drafts(WorkflowRequestRecord)
_unpack = msgpack.Decoder(list[Values]).decode
event_order = itemgetter(11, 9)  # of Values: event_sequence, request_id


def _without_subclass(value: Any) -> datetime | str | int:
    """Such as the times of pandas and pendulum, which msgspec does not take as they are."""
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.timetz())
    return str.__str__(value) if isinstance(value, str) else int(value)


pack = msgpack.Encoder(uuid_format="bytes", enc_hook=_without_subclass).encode


_time, _run = core_schema.datetime_schema(tz_constraint=0), core_schema.uuid_schema()
_name, _maybe = core_schema.str_schema(pattern=r"[^\s\x1c-\x1f]"), core_schema.nullable_schema
# The record's fields in the order of Values, each with a quick form of the model's rule.
_RULES: dict[str, core_schema.CoreSchema] = {
    "closed_at": _maybe(_time),
    "answered_at": _maybe(_time),
    "last_response_run_id": _maybe(_run),
    "requested_at": _time,
    "expires_at": _maybe(_time),
    "workflow_name": _name,
    "run_id": _run,
    "tenant_id": _name,
    "session_id": _name,
    "request_id": _name,
    "port_id": core_schema.str_schema(max_length=MAX_NAME_BYTES),
    "event_sequence": core_schema.int_schema(ge=0, lt=1 << 64),
}
_values_of = attrgetter(*_RULES)
_is_sound = SchemaValidator(
    core_schema.tuple_schema(list(_RULES.values())), {"strict": True}
).isinstance_python


def parse(rows: Sequence[bytes]) -> list[Values]:
    try:
        return _unpack(b"".join((_ARRAY_32, len(rows).to_bytes(4), *rows)))
    except (DecodeError, UnicodeError) as error:
        raise StoreError("a stored row is damaged: run check to find it") from error


def decode(rows: Sequence[bytes]) -> list[WorkflowRequestRecord]:
    return records(parse(rows))


def decode_undamaged(rows: Sequence[bytes]) -> list[WorkflowRequestRecord]:
    """For rows that cannot be read again, where a damaged one must not take the rest with it."""
    try:
        return decode(rows)
    except StoreError:
        return [found for row in rows for found in decode_undamaged([row])] if rows[1:] else []


def records(parsed: Iterable[Values]) -> list[WorkflowRequestRecord]:
    drafts, new = [], _records.new
    for (
        closed, answered, response_run, requested, expires, workflow,
        run, tenant, session, request, port, sequence, _,
    ) in parsed:  # fmt: skip
        record = new()
        record.tenant_id = tenant
        record.run_id = run
        record.request_id = request
        record.session_id = session
        record.workflow_name = workflow
        record.port_id = port
        record.event_sequence = sequence
        record.requested_at = requested
        record.expires_at = expires
        record.status = _CLOSED if closed else _OPEN
        record.answered_at = answered
        record.last_response_run_id = response_run
        record.closed_at = closed
        drafts.append(record)
    return _records.finish(drafts)


def encode(
    record: WorkflowRequestRecord, *, published: bool = False
) -> tuple[WorkflowRequestRecord, bytes]:
    """The record, validated, and its row.

    `model_copy` skips validation, and one bad row would break its tenant's pages. So each record
    gets a quick check here, and the model's own when that leaves a doubt.
    """
    values = _values_of(record)
    # A row within the limit for one name cannot hold a name that is too long.
    if _is_sound(values) and len(row := pack((*values, published))) <= MAX_NAME_BYTES:
        return record, row
    record = WorkflowRequestRecord.model_validate(vars(record))
    return record, pack((*_values_of(record), published))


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
    workflow: str, run: UUID, tenant: str, session: str, request: str, port: str, sequence: int
) -> bytes:
    """The end of a row whose times and marks the server fills in."""
    return pack((workflow, run, tenant, session, request, port, sequence, True))[1:]


def is_published(row: bytes) -> bool:
    return row.endswith(_TRUE)
