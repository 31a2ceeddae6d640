"""The lines of an export, and their conversion from and to what is stored."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import Field, JsonValue, model_validator
from pydantic_core import from_json

from redis_store import fields
from redis_store.fields import Moment, Name, Text
from redis_store.models import (
    DeliveryKind,
    Model,
    WorkflowRequest,
    WorkflowRequestRecord,
    WorkflowResponseStatus,
    WorkflowRun,
)
from redis_store.positions import NEVER, from_stamp, to_stamp
from redis_store.storage import events, questions, rows, runs
from redis_store.storage.keys import Tenant, workflow_fingerprint
from redis_store.transport.wires import Argument

VERSION = 1
_ANSWER = ("approved", "text", "data", "responded_by")


class _Part(Model, defer_build=True):
    """Its validator is built on first use, to keep the package quick to load."""


class Header(_Part):
    type: Literal["redis-store export"]
    version: int


class End(_Part):
    type: Literal["end"]
    runs: int


class _Answer(_Part):
    approved: bool | None
    text: str | None
    data: JsonValue
    responded_by: Name | None


class _Question(_Part):
    """The question hash, less the fields that an import derives."""

    form: Literal["B", "T", "P", "J", "S"] | None = None
    digest: Annotated[str, Field(pattern="^[0-9a-f]{32}$")] | None = None
    deadline: Moment | None = None
    deliver: bool | None = None
    outcome: DeliveryKind | None = None
    source: UUID | None = None
    workflow: Name | None = None
    answer: _Answer | None = None
    response_run: UUID | None = None
    answered_at: Moment | None = None
    responded_at: Moment | None = None
    status: WorkflowResponseStatus | None = None
    handed: Literal[True] | None = None
    delivery: Literal["queued", "failed"] | None = None
    number: Annotated[int, Field(ge=0, lt=1 << 40)] | None = None
    attempts: Annotated[int, Field(ge=0, lt=1 << 40)] | None = None
    failed_at: Moment | None = None
    error: Text | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        needs = {
            ("form",): self.digest,
            ("source", "workflow"): self.outcome,
            ("response_run", "answered_at", "responded_at", "status"): self.outcome == "answer",
            ("outcome", "number"): self.delivery,
            ("failed_at", "error"): self.delivery == "failed",
        }
        for name in (name for names, applies in needs.items() if applies for name in names):
            if getattr(self, name) is None:
                raise ValueError(f"{name} is missing")
        return self


class _Row(_Part):
    record: WorkflowRequestRecord
    expired: bool = False
    event: WorkflowRequest | None = None
    checkpoint_id: Name | None = None
    question: _Question | None = None


class RunLine(_Part):
    type: Literal["run"]
    run: WorkflowRun
    origin: Name | None = None
    checkpoint_id: Name | None = None
    rows: Annotated[list[_Row], Field(max_length=fields.MAX_ROWS_PER_RUN)]

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        run, records = self.run, [row.record for row in self.rows]
        if len({record.request_id for record in records}) < len(records):
            raise ValueError("the run has two rows for one request")
        if run.status.is_closed != (run.closed_at is not None):
            raise ValueError("a run has closed_at if and only if it is closed")
        for record in records:
            owner = record.tenant_id, record.run_id, record.session_id
            if owner != (run.tenant_id, run.run_id, run.session_id):
                raise ValueError(f"row {record.request_id!r} belongs to another run")
            if run.status == "Running" or (run.closed_at and not record.closed_at):
                raise ValueError(f"row {record.request_id!r} does not fit a {run.status} run")
        return self


Line = Annotated[Header | RunLine | End, Field(discriminator="type")]

# How each field of the question hash is read, and how it is written again.
_Codec = tuple[Callable[[bytes], Any], Callable[[Any], Argument]]
_TEXT: _Codec = bytes.decode, str
_NUMBER: _Codec = int, int
_FLAG: _Codec = (lambda stored: stored == b"1"), int
_RUN: _Codec = (lambda stored: UUID(bytes=stored)), (lambda run: run.bytes)
_TIME: _Codec = (lambda stored: None if stored == NEVER else from_stamp(stored)), to_stamp
_CODECS: dict[str, _Codec] = {
    "digest": (bytes.hex, bytes.fromhex),
    **dict.fromkeys(("form", "outcome", "workflow", "status", "delivery", "error"), _TEXT),
    **dict.fromkeys(("number", "attempts"), _NUMBER),
    **dict.fromkeys(("deliver", "handed"), _FLAG),
    **dict.fromkeys(("source", "response_run"), _RUN),
    **dict.fromkeys(("deadline", "answered_at", "responded_at", "failed_at"), _TIME),
}


def exported_run(tenant: Tenant, item: list[Any]) -> dict[str, Any]:
    """A RunLine, as plain values, from one item of the reply of lua/export.lua."""
    run_id, stored, checkpoint, *stored_rows = item
    records = rows.decode([row[0] for row in stored_rows])
    return {
        "type": "run",
        "run": vars(runs.decode(tenant.name, UUID(bytes=run_id), stored)),
        "origin": runs.origin(stored),
        "checkpoint_id": checkpoint and checkpoint.decode(),
        "rows": [
            _exported_row(record, *row[1:])
            for record, row in zip(records, stored_rows, strict=True)
        ],
    }


def _exported_row(
    record: WorkflowRequestRecord,
    event: bytes | None,
    state: bytes,
    flat: list[bytes],
    answer: bytes | None,
) -> dict[str, Any]:
    row: dict[str, Any] = {"record": vars(record), "expired": state == b"x"}
    if event:
        row["event"] = {"request_id": record.request_id} | events.decode(event)
        row["checkpoint_id"] = row["event"].pop("checkpoint_id")
    if flat:
        stored = dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))
        row["question"] = {
            name: _CODECS[name][0](stored[name]) for name in _CODECS if name in stored
        }
        if answer:
            row["question"]["answer"] = dict(zip(_ANSWER, from_json(answer), strict=True))
    return row


def import_arguments(tenant: Tenant, line: RunLine) -> list[Argument]:
    """One run's share of the arguments of lua/import.lua."""
    run = line.run
    closings = [row.record.closed_at for row in line.rows if row.record.closed_at]
    stamped = run.closed_at or min(closings, default=None)
    arguments: list[Argument] = [
        *(tenant.id, tenant.name, run.run_id.bytes, run.session_id, run.workflow_name),
        *(line.origin or "", runs.STATUS_CODES[run.status], run.error or ""),
        *(to_stamp(stamped) if stamped else NEVER, line.checkpoint_id or "", len(line.rows)),
    ]
    for row in line.rows:
        record, published = row.record, row.event is not None
        state = b"o" if record.closed_at is None else b"x" if row.expired else b"c"
        question = _stored_question(row.question) if row.question else {}
        answer = question.pop("answer", "")
        arguments += (
            record.request_id,
            rows.entry(record, state=state, published=published),
            rows.encode(record, published=published)[1],
            events.encode("event", row.event, row.checkpoint_id)[1] if row.event else "",
            answer,
            len(question),
            *(part for field in question.items() for part in field),
        )
    return arguments


def _stored_question(question: _Question) -> dict[str, Argument]:
    values = vars(question)
    stored = {name: _CODECS[name][1](values[name]) for name in _CODECS if values[name] is not None}
    if question.digest:
        stored.setdefault("deadline", NEVER)
    if question.workflow:
        stored["queue"] = workflow_fingerprint(question.workflow)
    if question.answer:
        stored["answer"], stored["answer_digest"] = questions.encode_answer(**vars(question.answer))
    return stored
