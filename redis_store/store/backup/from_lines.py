"""From the line of a run to what lua/import_runs.lua stores."""

from redis_store.commands.operations import ImportedRow, ImportedRun
from redis_store.formats import answers, events, records, routing, rows, runs
from redis_store.formats.codes import Ending, Form, Kind, Progress
from redis_store.formats.keys import Tenant
from redis_store.positions import NEVER, optional_stamp, to_score, to_stamp
from redis_store.store.backup import lines, to_lines

_ENDINGS = {name: code for code, name in to_lines.ENDINGS.items()}
_PROGRESS = {name: code for code, name in to_lines.STATUSES.items()}
_KINDS = {None: Kind.REMINDER, "answer": Kind.ANSWER}
_NO_QUESTION = lines.Question.model_construct()


def imported_run(tenant: Tenant, line: lines.RunLine) -> ImportedRun:
    run = line.run
    return ImportedRun(
        tenant=tenant.id,
        tenant_name=tenant.name,
        session_id=run.session_id,
        run_id=run.run_id.bytes,
        workflow=run.workflow_name,
        origin=line.origin or "",
        status=runs.STATUS_CODES[run.status],
        error=run.error,
        closed=optional_stamp(run.closed_at),
        checkpoint=line.checkpoint_id,
        rows=[_row(row, run.status == "Canceled") for row in line.rows],
    )


def _routing(given: lines.Routing | None) -> bytes | None:
    return routing.encode(given.assignee, given.group, given.excluded) if given else None


def _row(row: lines.Row, is_run_cancelled: bool) -> ImportedRow:
    record, question = row.record, row.question or _NO_QUESTION
    _, body, mark = rows.encode(record, row.event is not None)
    asked = row.event and events.checked("event", row.event)
    is_current = row.generation in (None, question.generation)
    outcome = _outcome(row, question) if question.outcome else None
    if not outcome and question.digest and is_current:
        outcome = _implied_outcome(row, mark, is_run_cancelled)
    failure = question.failed_at and records.Failure(
        to_stamp(question.failed_at), (question.error or "").encode()
    )
    return ImportedRow(
        request_id=record.request_id,
        requested=to_stamp(record.requested_at),
        deadline=to_stamp(record.expires_at) if record.expires_at else NEVER,
        workflow=record.workflow_name,
        generation=str(question.generation if is_current else row.generation),
        body=body,
        event=events.encode("event", asked, row.checkpoint_id) if asked else None,
        mark=mark,
        closed=optional_stamp(record.closed_at),
        is_cancelled=bool(record.closed_at) and not row.expired,
        routing=_routing(row.routing or question.routing),
        decision=_decision(row.decision, record.run_id.bytes) if row.decision else None,
        current_generation=str(question.generation),
        question=_question(question, events.form_of(asked) if asked and is_current else None),
        request_routing=_routing(question.routing),
        outcome=outcome and records.OUTCOME.encode(outcome),
        answer=answers.encode(**vars(question.answer)) if question.answer else None,
        delivery=records.DELIVERY.encode(_delivery(question)) if question.delivery else None,
        failure=records.FAILURE.encode(failure) if failure else None,
        reminders=" ".join(str(to_score(time)) for time in question.reminders),
    )


def _decision(given: lines.Decision, run_id: bytes) -> bytes:
    ending, at = _ENDINGS[given.outcome], to_stamp(given.at)
    return records.OUTCOME.encode(
        records.Outcome(ending, Progress.ACCEPTED, False, run_id, at, b"")
    )


def _question(question: lines.Question, form: Form | None) -> bytes | None:
    """The event's form wins: version 1 had none for a Boolean with a schema."""
    if not (question.digest and question.form):
        return None
    stored = records.Question(
        form=form or Form(question.form.encode()),
        digest=bytes.fromhex(question.digest),
        deadline=to_stamp(question.deadline) if question.deadline else NEVER,
        deliver=question.deliver is not False,
        has_reminders=bool(question.reminders),
        is_overdue=question.overdue,
    )
    return records.QUESTION.encode(stored)


def _outcome(row: lines.Row, question: lines.Question) -> records.Outcome:
    assert question.outcome
    assert question.source
    # Version 1 did not record when a request expired.
    at = question.decided_at or question.responded_at or question.deadline
    answered_at = question.answered_at
    return records.Outcome(
        ending=_ENDINGS[question.outcome],
        progress=_PROGRESS.get(question.status or "", Progress.ACCEPTED),
        has_answer=question.answer is not None,
        source=question.source.bytes,
        at=to_stamp(at or row.record.closed_at or row.record.requested_at),
        mark=rows.encode_mark(answered_at, question.response_run) if answered_at else b"",
    )


def _implied_outcome(
    row: lines.Row, mark: bytes | None, is_run_cancelled: bool
) -> records.Outcome | None:
    """What this row alone says. lua/import_runs.lua weighs it against the row's siblings.

    Version 1 recorded no bare mark, no cancel, and no expiry whose last open row was cancelled
    or erased. No handler hears of such an expiry, so it is abandoned from the start.
    """
    record, progress = row.record, Progress.ACCEPTED
    if record.answered_at:
        ending, at = Ending.MARKED, record.answered_at
    elif not record.closed_at:
        return None
    elif row.expired and row.event:
        ending, at, progress = Ending.EXPIRED, record.closed_at, Progress.ABANDONED
    else:
        ending, at = Ending.CANCELLED if is_run_cancelled else Ending.ORPHANED, record.closed_at
    return records.Outcome(ending, progress, False, record.run_id.bytes, to_stamp(at), mark or b"")


def _delivery(question: lines.Question) -> records.Delivery:
    number = question.number or 0
    return records.Delivery(
        kind=_KINDS.get(question.outcome, Kind.EXPIRY),
        number=number,
        attempts=question.attempts or 0,
        is_handed=bool(question.handed),
        is_failed=question.delivery == "failed",
        is_suspect=False,
        holds_run=False,
        due="0" if question.outcome else str(to_score(question.reminders[number])),
        workflow=question.workflow or "",
        parked="",
    )
