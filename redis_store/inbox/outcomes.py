"""How requests stand: responses and outcomes from what scripts reply, or else an error."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from redis_store.commands import inbox as scripts
from redis_store.commands.replies import StoredOutcome, StoredRequest
from redis_store.errors import (
    AlreadyAnsweredError,
    NotAllowedError,
    RequestExpiredError,
    RunNotWaitingError,
    StoreError,
    UnknownRequestError,
)
from redis_store.formats import answers, decisions, events
from redis_store.formats.answers import Answer
from redis_store.formats.codes import Ending, Progress
from redis_store.formats.keys import Tenant
from redis_store.formats.unvalidated import Unvalidated
from redis_store.models import (
    Outcome,
    OutcomeKind,
    WorkflowPendingRequest,
    WorkflowResponse,
    WorkflowResponseStatus,
)
from redis_store.store.backend import Backend

_responses, _outcomes = Unvalidated(WorkflowResponse), Unvalidated(Outcome)
_STATUSES = dict(zip(map(ord, Progress), WorkflowResponseStatus, strict=True))
_KINDS = {
    ord(Ending.ANSWERED): OutcomeKind.Answered,
    ord(Ending.MARKED): OutcomeKind.Answered,
    ord(Ending.EXPIRED): OutcomeKind.Expired,
    ord(Ending.CANCELLED): OutcomeKind.Cancelled,
    ord(Ending.ORPHANED): OutcomeKind.Cancelled,
}
_NOT_ALLOWED = {
    "owner": "belongs to someone else",
    "excluded": "excludes this person",
    "nameless": "excludes some people, so it needs the name of who answers",
    "assignee": "excludes that person, who therefore cannot be its assignee",
}


def request_of(stored: StoredRequest | StoredOutcome) -> WorkflowPendingRequest:
    if not stored.body:
        raise StoreError("a request's row was deleted by hand: run check")
    return events.join_one(stored.body, stored.event, stored.mark, stored.routing)


def _fill_response(
    request: WorkflowPendingRequest, decision: decisions.Decision, answer: Answer | None
) -> Any:
    if answer is None:
        raise StoreError(f"the answer to request {request.request_id!r} was deleted by hand")
    response = _responses.blank()
    response.tenant_id = request.tenant_id
    response.response_run_id = decision.run_id
    response.source_run_id = request.run_id
    response.session_id = request.session_id
    response.request_id = request.request_id
    response.workflow_name = request.workflow_name
    response.approved = answer.approved
    response.text = answer.text
    response.data = answer.data
    response.responded_by = answer.responded_by
    response.responded_at = decision.at
    response.status = _STATUSES[decision.progress]
    response.checkpoint_id = request.checkpoint_id
    response.request = request
    return response


def response_of(stored: StoredOutcome, answer: bytes | None = None) -> WorkflowResponse:
    """With the session's checkpoint as it is now. A caller that has the `answer` gives it."""
    assert stored.decision
    decision, answer = (
        decisions.parse_one(stored.decision),
        answer or decisions.answer_of(stored.decision),
    )
    response = _fill_response(
        request_of(stored), decision, answers.decode(answer) if answer else None
    )
    response.checkpoint_id = stored.checkpoint
    if stored.source:
        response.source_run_id = UUID(bytes=stored.source)
    return _responses.finish([response])[0]


def _fill_outcome(
    request: WorkflowPendingRequest, decision: decisions.Decision, response: WorkflowResponse | None
) -> Any:
    outcome = _outcomes.blank()
    outcome.kind = _KINDS[decision.ending]
    outcome.at = decision.at
    outcome.request = request
    outcome.response = response
    return outcome


def outcome_of(stored: StoredOutcome) -> Outcome:
    assert stored.decision
    decision = decisions.parse_one(stored.decision)
    response = response_of(stored) if decision.ending == decisions.ANSWERED else None
    request = response.request if response else request_of(stored)
    return _outcomes.finish([_fill_outcome(request, decision, response)])[0]


def outcomes_of(requests: list[WorkflowPendingRequest], decided: Sequence[bytes]) -> list[Outcome]:
    blanks, responses = [], []
    parsed = zip(requests, decisions.parse(decided), decisions.parse_answers(decided), strict=True)
    for request, decision, answer in parsed:
        response = None
        if decision.ending == decisions.ANSWERED:
            responses.append(response := _fill_response(request, decision, answer))
        blanks.append(_fill_outcome(request, decision, response))
    _responses.finish(responses)
    return _outcomes.finish(blanks)


async def expire_now(backend: Backend, tenant: Tenant, session_id: str, request_id: str) -> None:
    """Records the expiry that a caller is about to hear of, so that no clock can take it back."""
    names = [scripts.RequestName(session_id, request_id)]
    await backend.client.run(scripts.expire_requests(tenant, names))


async def standing_of(
    backend: Backend,
    tenant: Tenant,
    session_id: str,
    request_id: str,
    retry_for: float | None = None,
) -> scripts.Standing:
    """Never 'overdue'."""
    while True:
        found = await backend.client.run(
            scripts.get_outcome(tenant, session_id, request_id), retry_for
        )
        if found.standing != "overdue":
            return found
        await expire_now(backend, tenant, session_id, request_id)


def refusal_error(reason: str, request_id: str, detail: str = "") -> StoreError:
    """For a request that cannot give or take an answer."""
    request = f"request {request_id!r}"
    match reason:
        case "unknown_request":
            return UnknownRequestError(f"there is no {request}")
        case "not_allowed":
            return NotAllowedError(f"{request} {_NOT_ALLOWED[detail]}")
        case "marked":
            return AlreadyAnsweredError(f"{request} was marked answered, with no answer stored")
        case "expired":
            return RequestExpiredError(f"the deadline of {request} has passed")
        case _:
            return RunNotWaitingError(f"{request} was withdrawn or cancelled, or its run has ended")
