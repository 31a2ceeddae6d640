"""The fields `row` and `mark` of a row's hash. Both are MessagePack, parsed a page at a time."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import repeat
from operator import attrgetter
from typing import Any
from uuid import UUID

from msgspec import Struct, msgpack
from pydantic_core import SchemaValidator, core_schema

from redis_store.errors import StoreError
from redis_store.fields import MAX_NAME_BYTES
from redis_store.formats.decoding import msgpack_array, unpack
from redis_store.formats.unvalidated import Unvalidated
from redis_store.models import WorkflowRequestRecord, WorkflowRequestStatus

DAMAGE = "a stored row is damaged: run check to find it"

# The fields of a row's hash that are read outside scripts. lua/lib/rows.lua describes them all.
ROW, EVENT, LARGE_EVENT, MARK, ROUTING = b"row", b"event", b"large_event", b"mark", b"routing"
CLOSED, CANCELLED, DECISION, LARGE_ANSWER = b"closed", b"cancelled", b"decision", b"large_answer"


class Row(Struct, array_like=True, gc=False):
    """What never changes. Scripts do not read it; `publish` puts the two times in front."""

    requested_at: datetime
    expires_at: datetime | None
    workflow_name: str
    run_id: UUID
    tenant_id: str
    session_id: str
    request_id: str
    port_id: str
    event_sequence: int
    unmarked_response_run_id: UUID | None  # as `add` was given it; a mark overrides it
    is_published: bool  # last, for has_event


class Mark(Struct, array_like=True, gc=False):
    """The run has a fixed place, so that a script can replace it and keep the time."""

    has_run: bool
    run_id: UUID
    answered_at: datetime

    @property
    def response_run_id(self) -> UUID | None:
        return self.run_id if self.has_run else None


_OPEN, _CLOSED = WorkflowRequestStatus.Open, WorkflowRequestStatus.Closed
_NIL, _TRUE, _NO_RUN = b"\xc0", b"\xc3", UUID(int=0)
_records = Unvalidated(WorkflowRequestRecord)
_rows, _marks = msgpack.Decoder(list[Row]), msgpack.Decoder(list[Mark | None])
_row, _mark = msgpack.Decoder(Row), msgpack.Decoder(Mark)
event_order = attrgetter("event_sequence", "request_id")
listing_order = attrgetter("requested_at", "run_id", "request_id")


def _without_subclass(value: Any) -> datetime | str | int:
    """Such as the times of pandas and pendulum, which msgspec does not take as they are."""
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.timetz())
    return str.__str__(value) if isinstance(value, str) else int(value)


_pack = msgpack.Encoder(uuid_format="bytes", enc_hook=_without_subclass).encode

_time, _run = core_schema.datetime_schema(tz_constraint=0), core_schema.uuid_schema()
_name, _maybe = core_schema.str_schema(pattern=r"[^\s\x1c-\x1f]"), core_schema.nullable_schema
# The record's fields, first those of Row in its order, each with a quick form of the model's rule.
_RULES: dict[str, core_schema.CoreSchema] = {
    "requested_at": _time,
    "expires_at": _maybe(_time),
    "workflow_name": _name,
    "run_id": _run,
    "tenant_id": _name,
    "session_id": _name,
    "request_id": _name,
    "port_id": core_schema.str_schema(max_length=MAX_NAME_BYTES),
    "event_sequence": core_schema.int_schema(ge=0, lt=1 << 64),
    "last_response_run_id": _maybe(_run),
    "answered_at": _maybe(_time),
}
_values_of = attrgetter(*_RULES)
_is_sound = SchemaValidator(
    core_schema.tuple_schema(list(_RULES.values())), {"strict": True}
).isinstance_python


def encode(
    record: WorkflowRequestRecord, is_published: bool = False
) -> tuple[WorkflowRequestRecord, bytes, bytes | None]:
    """The record, validated, with its row and its mark.

    `model_copy` skips validation, and one bad row would break its tenant's pages. So each record
    gets a quick check here, and the model's own when that leaves a doubt.
    """
    values = _values_of(record)
    # A row within the limit for one name cannot hold a name that is too long.
    if not _is_sound(values) or len(row := _encode(values, is_published)) > MAX_NAME_BYTES:
        record = WorkflowRequestRecord.model_validate(vars(record))
        row = _encode(_values_of(record), is_published)
    answered_at = record.answered_at
    mark = None if answered_at is None else encode_mark(answered_at, record.last_response_run_id)
    return record, row, mark


def _encode(values: tuple[Any, ...], is_published: bool) -> bytes:
    response_run_id, answered_at = values[-2:]
    return _pack((*values[:-2], None if answered_at else response_run_id, is_published))


def encode_mark(answered_at: datetime, response_run_id: UUID | None) -> bytes:
    return _pack((response_run_id is not None, response_run_id or _NO_RUN, answered_at))


def encode_tail(
    workflow: str, run_id: bytes, tenant: str, session: str, request: str, port: str, sequence: int
) -> bytes:
    """A published row without its array header and its times."""
    return _pack((workflow, run_id, tenant, session, request, port, sequence, None, True))[1:]


def has_event(row: bytes) -> bool:
    return row.endswith(_TRUE)


def parse(rows: Sequence[bytes]) -> list[Row]:
    return unpack(_rows.decode, msgpack_array(rows), DAMAGE)


def parse_one(row: bytes) -> Row:
    return unpack(_row.decode, row, DAMAGE)


def parse_mark(mark: bytes | None) -> Mark | None:
    return unpack(_mark.decode, mark, DAMAGE) if mark else None


def parse_marks(marks: Sequence[bytes | None]) -> Iterable[Mark | None]:
    """Endless if there is none, so `marks` may be empty."""
    if not any(marks):
        return repeat(None)
    return unpack(_marks.decode, msgpack_array([mark or _NIL for mark in marks]), DAMAGE)


def decode(
    rows: Sequence[bytes],
    marks: Sequence[bytes | None] = (),
    closings: Iterable[datetime | None] = repeat(None),
) -> list[WorkflowRequestRecord]:
    blanks, blank = [], _records.blank
    for row, mark, closed_at in zip(parse(rows), parse_marks(marks), closings, strict=False):
        record = blank()
        record.tenant_id = row.tenant_id
        record.run_id = row.run_id
        record.request_id = row.request_id
        record.session_id = row.session_id
        record.workflow_name = row.workflow_name
        record.port_id = row.port_id
        record.event_sequence = row.event_sequence
        record.requested_at = row.requested_at
        record.expires_at = row.expires_at
        record.status = _OPEN if closed_at is None else _CLOSED
        if mark is None:
            record.answered_at = None
            record.last_response_run_id = row.unmarked_response_run_id
        else:
            record.answered_at = mark.answered_at
            record.last_response_run_id = mark.run_id if mark.has_run else None
        record.closed_at = closed_at
        blanks.append(record)
    return _records.finish(blanks)


def decode_expired(
    rows: Sequence[bytes], marks: Sequence[bytes | None], closed_at: datetime
) -> list[WorkflowRequestRecord]:
    """These cannot be read again, so a damaged one must not take the rest with it."""
    try:
        return decode(rows, marks, repeat(closed_at))
    except StoreError:
        pairs = zip(rows, marks, strict=True) if len(rows) > 1 else ()
        return [found for row, mark in pairs for found in decode_expired([row], [mark], closed_at)]
