"""From a stored session to the lines of its runs, as plain values."""

from collections.abc import Iterator
from typing import Any, TypeVar
from uuid import UUID

from msgspec.structs import asdict

from redis_store.formats import answers, decisions, events, records, routing, rows, runs
from redis_store.formats.codes import Ending, Progress
from redis_store.formats.layouts import Layout, Template
from redis_store.positions import NEVER, from_score, from_stamp

R = TypeVar("R", bound=tuple[Any, ...])

COLUMNS = [
    *(rows.ROW, rows.EVENT, rows.MARK, rows.ROUTING),
    *(rows.CLOSED, rows.CANCELLED, rows.DECISION, rows.LARGE_ANSWER),
]
ENDINGS = dict(zip(Ending, ("answer", "marked", "expiry", "cancelled", "orphaned"), strict=True))
STATUSES = dict(zip(Progress, ("Accepted", "Delivered", "Abandoned"), strict=True))


class Session:
    """A session's hash at one moment, and the COLUMNS of its rows by their ids."""

    def __init__(self, fields: dict[bytes, bytes], stored_rows: dict[bytes, list[Any]]) -> None:
        self.fields, self.rows = fields, stored_rows

    def value(self, field: Template, **parts: bytes | str) -> bytes | None:
        return self.fields.get(field.fill(**parts))

    def record(self, layout: Layout[R], **parts: bytes | str) -> R | None:
        stored = self.value(layout.field, **parts)
        return layout.decode(stored) if stored else None

    def run_ids(self) -> list[bytes]:
        prefix = records.RUN.field.prefix
        return sorted(
            field.removeprefix(prefix) for field in self.fields if field.startswith(prefix)
        )

    def rows_of(self, run_id: bytes, count: int) -> Iterator[tuple[str, records.Row, bytes]]:
        """The request, the record and the id of each row."""
        for ordinal in map(str, range(1, count + 1)):
            nth = self.record(records.NTH_ROW, run_id=run_id, ordinal=ordinal)
            row = nth and self.row(run_id, nth.request_id)
            if nth and row and row.ordinal == ordinal:
                yield nth.request_id, row, _row_id(row, nth.request_id)

    def row(self, run_id: bytes, request_id: str) -> records.Row | None:
        row = self.record(records.ONLY_ROW, request_id=request_id) or self.record(
            records.SIBLING, run_id=run_id, request_id=request_id
        )
        return row if row and row.run_id == run_id else None

    def answer(self, request_id: str, outcome: records.Outcome) -> bytes | None:
        """It is on the row through which it came, or in the session once that is gone."""
        source = self.row(outcome.source, request_id)
        stored = source and self.rows.get(_row_id(source, request_id))
        decision, large = stored[-2:] if stored else (None, None)
        own = large or (decision and decisions.answer_of(decision))
        kept = self.value(records.ANSWER, request_id=request_id)
        return (kept or own) if outcome.has_answer else None

    def runs(self) -> Iterator[tuple[bytes, records.Run]]:
        for run_id in self.run_ids():
            if run := self.record(records.RUN, run_id=run_id):
                yield run_id, run


def _row_id(row: records.Row, request_id: str) -> bytes:
    return records.ROW_ID.encode(records.RowId(row.requested, row.run_id, request_id))


def run_lines(tenant_id: str, session_id: str, session: Session) -> Iterator[dict[str, Any]]:
    checkpoint = session.value(records.CHECKPOINT)
    questions: dict[str, dict[str, Any]] = {}
    for run_id, run in session.runs():
        exported = []
        for request_id, row, row_id in session.rows_of(run_id, run.rows):
            if request_id not in questions:
                questions[request_id] = _question(session, request_id)
            if (stored := session.rows.get(row_id)) and stored[0]:
                exported.append(_row(int(row.generation), questions[request_id], *stored))
        error = session.value(records.RUN_ERROR, run_id=run_id)
        yield {
            "type": "run",
            "run": vars(runs.to_model(tenant_id, UUID(bytes=run_id), session_id, run, error)),
            "origin": run.origin or None,
            "checkpoint_id": checkpoint and checkpoint.decode(),
            "rows": exported,
        }


def _routing(stored: bytes | None) -> dict[str, Any]:
    return {name: value for name, value in routing.decode(stored)._asdict().items() if value}


def _row(generation: int, question: dict[str, Any], *stored: Any) -> dict[str, Any]:
    body, event, mark, own_routing, closed, cancelled, decision, _ = stored
    [record] = rows.decode([body], [mark], [closed and from_stamp(closed)])
    row: dict[str, Any] = {"record": vars(record), "expired": bool(closed and not cancelled)}
    if event:
        row["event"] = {"request_id": record.request_id} | asdict(events.parse_one(event))
        row["checkpoint_id"] = row["event"].pop("checkpoint_id")
    if question:
        row["question"] = question
    if _routing(own_routing) != question.get("routing", {}):
        row["routing"] = _routing(own_routing)
    if generation != question.get("generation", 0):
        row["generation"] = generation
        if decision:
            decided = decisions.parse_one(decision)
            row["decision"] = {
                "outcome": ENDINGS[Ending(bytes([decided.ending]))],
                "at": decided.at,
            }
    return row


def _question(session: Session, request_id: str) -> dict[str, Any]:
    """Without the fields that have their default."""
    shown: dict[str, Any] = {
        "generation": int(session.value(records.GENERATION, request_id=request_id) or 0),
        "routing": _routing(session.value(records.ROUTING.field, request_id=request_id)),
    }
    if scores := session.value(records.REMINDERS, request_id=request_id):
        shown["reminders"] = [from_score(int(score)) for score in scores.split()]
    shown = {name: value for name, value in shown.items() if value}
    if question := session.record(records.QUESTION, request_id=request_id):
        shown |= {
            "form": question.form.decode(),
            "digest": question.digest.hex(),
            "deadline": None if question.deadline == NEVER else from_stamp(question.deadline),
            "deliver": question.deliver,
        }
    if outcome := session.record(records.OUTCOME, request_id=request_id):
        shown |= _outcome(outcome, session.answer(request_id, outcome))
    elif question and question.is_overdue:
        shown["overdue"] = True
    if delivery := session.record(records.DELIVERY, request_id=request_id):
        shown |= _delivery(delivery, session.record(records.FAILURE, request_id=request_id))
    return shown


def _outcome(outcome: records.Outcome, answer: bytes | None) -> dict[str, Any]:
    at = from_stamp(outcome.at)
    shown = {
        "outcome": ENDINGS[outcome.ending],
        "source": UUID(bytes=outcome.source),
        "decided_at": at,
    }
    if mark := rows.parse_mark(outcome.mark):
        shown |= {"response_run": mark.response_run_id, "answered_at": mark.answered_at}
    if outcome.ending is Ending.ANSWERED:
        shown |= {"responded_at": at, "status": STATUSES[outcome.progress]}
    return shown | ({"answer": asdict(answers.decode(answer))} if answer else {})


def _delivery(delivery: records.Delivery, failure: records.Failure | None) -> dict[str, Any]:
    shown = {"delivery": "queued", "workflow": delivery.workflow, "number": delivery.number}
    if delivery.is_handed:
        shown |= {"handed": True, "attempts": delivery.attempts}
    if failure:
        error = failure.error.decode(errors="replace")
        shown |= {"delivery": "failed", "failed_at": from_stamp(failure.failed_at), "error": error}
    return shown
