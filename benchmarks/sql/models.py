"""From result rows to the public models. Each list of columns is above the code that reads it."""

from pydantic_core import from_json

from benchmarks.sql.borrowed import Unvalidated
from redis_store import (
    Outcome,
    OutcomeKind,
    WorkflowPendingRequest,
    WorkflowRequestForm,
    WorkflowRequestRecord,
    WorkflowRequestStatus,
    WorkflowResponse,
    WorkflowResponseStatus,
)

_FORMS = {form.value: form for form in WorkflowRequestForm}
_OPEN, _CLOSED = WorkflowRequestStatus
_ACCEPTED, _DELIVERED = WorkflowResponseStatus.Accepted, WorkflowResponseStatus.Delivered
_ANSWERED, _EXPIRED = OutcomeKind.Answered, OutcomeKind.Expired
_records, _requests, _responses, _outcomes = map(
    Unvalidated, (WorkflowRequestRecord, WorkflowPendingRequest, WorkflowResponse, Outcome)
)

RECORD = (
    "tenant_id, run_id, request_id, session_id, workflow_name, port_id, event_sequence, "
    "requested_at, expires_at, answered_at, last_response_run_id, closed_at"
)


def records(rows):
    blanks, blank = [], _records.blank
    for row in rows:
        r = blank()
        (
            r.tenant_id, r.run_id, r.request_id, r.session_id, r.workflow_name, r.port_id,
            r.event_sequence, r.requested_at, r.expires_at, answered_at, response_run, closed_at,
        ) = row  # fmt: skip
        r.status = _CLOSED if closed_at else _OPEN
        r.answered_at, r.last_response_run_id, r.closed_at = answered_at, response_run, closed_at
        blanks.append(r)
    return _records.finish(blanks)


REQUEST = (
    "run_id, request_id, port_id, form, prompt, request_type, response_type, requested_at, "
    "expires_at, workflow_name, session_id, last_response_run_id, payload, response_schema, "
    "tenant_id, checkpoint_id, assignee, group_name, excluded"
)
_REQUEST_WIDTH = len(REQUEST.split())


def requests(rows):
    blanks, blank = [], _requests.blank
    for row in rows:
        r = blank()
        (
            r.run_id, r.request_id, r.port_id, form, prompt, request_type, response_type,
            requested_at, expires_at, workflow_name, session_id, response_run, payload, schema,
            tenant_id, checkpoint_id, assignee, group, excluded,
        ) = row  # fmt: skip
        r.form, r.prompt = _FORMS[form], prompt
        r.request_type, r.response_type = request_type, response_type
        r.requested_at, r.expires_at = requested_at, expires_at
        r.workflow_name, r.session_id = workflow_name, session_id
        r.answered, r.last_response_run_id = response_run is not None, response_run
        r.payload, r.response_schema = payload and from_json(payload), schema and from_json(schema)
        r.tenant_id, r.checkpoint_id = tenant_id, checkpoint_id
        r.assignee, r.group, r.excluded = assignee, group, tuple(excluded) if excluded else ()
        blanks.append(r)
    return _requests.finish(blanks)


def decided(checkpoint, is_delivered):
    """The columns of a decided row `r`, with these expressions for what its session knows."""
    own = f"{REQUEST}, decided_at, approved, answer_text, answer_data, responded_by".split()
    return f"{' '.join(f'r.{name}' for name in own)}, {checkpoint} AS latest, {is_delivered}"


def _decisions(rows):
    """Each decided row with its request, and with its response or None if it expired."""
    questions = requests([row[:_REQUEST_WIDTH] for row in rows])
    found, blank = [], _responses.blank
    for request, row in zip(questions, rows, strict=True):
        if not request.answered:
            found.append(None)
            continue
        r = blank()
        r.tenant_id, r.response_run_id = request.tenant_id, request.last_response_run_id
        r.source_run_id, r.session_id = request.run_id, request.session_id
        r.request_id, r.workflow_name = request.request_id, request.workflow_name
        at, r.approved, r.text, data, by, checkpoint_id, is_delivered = row[_REQUEST_WIDTH:]
        r.data, r.responded_by, r.responded_at = data and from_json(data), by, at
        r.status, r.checkpoint_id = _DELIVERED if is_delivered else _ACCEPTED, checkpoint_id
        r.request = request
        found.append(r)
    _responses.finish([r for r in found if r])
    return zip(rows, questions, found, strict=True)


def responses(rows):
    return [response for _, _, response in _decisions(rows)]


def outcomes(rows):
    blanks = []
    for row, request, response in _decisions(rows):
        o = _outcomes.blank()
        o.kind, o.at = _ANSWERED if response else _EXPIRED, row[_REQUEST_WIDTH]
        o.request, o.response = request, response
        blanks.append(o)
    return _outcomes.finish(blanks)


def deliveries(rows):
    """What each row's handler gets: the answer, or the request with its session's checkpoint."""
    return [
        response or request.model_copy(update={"checkpoint_id": row[-2]})
        for row, request, response in _decisions(rows)
    ]
