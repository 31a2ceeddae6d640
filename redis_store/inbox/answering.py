"""Taking an answer, and moving a request to another owner."""

from collections.abc import Iterable
from functools import cache, partial
from typing import Any
from uuid import UUID

from redis_store import fields, schemas, telemetry
from redis_store.commands import inbox as scripts
from redis_store.commands.script import RefusedError
from redis_store.errors import (
    AlreadyAnsweredError,
    Fault,
    InvalidAnswerError,
    InvalidInputError,
    StoreError,
    UnknownRunError,
)
from redis_store.formats import answers, events, routing, runs, traces
from redis_store.formats.codes import Form
from redis_store.formats.keys import Tenant
from redis_store.inbox import outcomes
from redis_store.models import WorkflowPendingRequest, WorkflowResponse
from redis_store.store.backend import Backend

_NEEDS = {
    **dict.fromkeys(
        (Form.BOOLEAN, Form.BOOLEAN_WITH_SCHEMA), "approved: a Boolean request needs true or false"
    ),
    **dict.fromkeys(
        (Form.JSON, Form.JSON_WITH_SCHEMA), "data: a Json request needs data other than null"
    ),
    Form.TEXT: "text: a Text request needs text that is not blank",
    Form.PLAN_REVIEW: "approved: a PlanReview needs true, or false with the revision as text",
}


def _identities(person: str | None, groups: Iterable[str]) -> bytes:
    """The owners whose requests this person may answer."""
    owners = [routing.owner(person, None)] if person else []
    if groups != ():
        owners += (routing.owner(None, it) for it in fields.check("groups", fields.groups, groups))
    return routing.name_set(owners)


@cache
def _forms(approved: bool | None, has_text: bool, has_data: bool) -> tuple[bytes, bytes]:
    """The forms that such an answer fits, and those whose schema it must still meet."""
    fits = {
        Form.BOOLEAN + Form.BOOLEAN_WITH_SCHEMA: approved is not None,
        Form.TEXT: has_text,
        Form.PLAN_REVIEW: approved or (approved is False and has_text),
        Form.JSON + Form.JSON_WITH_SCHEMA: has_data,
    }
    with_schema = Form.BOOLEAN_WITH_SCHEMA + Form.JSON_WITH_SCHEMA
    return b"".join(form for form, fit in fits.items() if fit), with_schema * has_data


async def respond(
    backend: Backend,
    tenant: Tenant,
    run_id: UUID,
    request_id: str,
    approved: bool | None,
    text: str | None,
    data: Any,
    responded_by: str | None,
    groups: Iterable[str],
) -> WorkflowResponse:
    """One round trip, since the script is told which forms the answer fits; two with a schema."""
    answer = answers.encode(approved, text, data, responded_by)
    recorder = telemetry.recorder
    if traceparent := recorder and recorder.traceparent():
        answer = traces.append(answer, answers.Answer, traceparent)
    identities, response_run_id = _identities(responded_by, groups), runs.new_response_run_id()
    fitting, unchecked = _forms(approved, bool(text and text.strip()), data is not None)
    checked_digest = replaces = b""
    while True:
        call = scripts.respond(
            tenant,
            run_id.bytes,
            request_id,
            answer,
            response_run_id,
            responded_by,
            identities,
            fitting,
            unchecked,
            checked_digest,
            replaces,
        )
        try:
            stored, is_new, replaceable, unchecked_digest = await backend.client.run(call)
        except RefusedError as refusal:
            if refusal.reason != "overdue":
                raise _explain(refusal, run_id, request_id) from None
            await outcomes.expire_now(backend, tenant, refusal.detail, request_id)
            continue
        if unchecked_digest:
            await _check_data(backend, stored.event, answers.decode(answer).data)
            checked_digest = unchecked_digest
            continue
        response = outcomes.response_of(stored, answer if is_new else None)
        if is_new and recorder and not replaces:
            recorder.count_answer(response)
        if is_new or answers.decode(answer).says_the_same(response):
            return response
        if not replaceable:
            raise _already_answered(response)
        replaces = replaceable


async def _check_data(backend: Backend, event: bytes | None, data: Any) -> None:
    schema = events.parse_one(event).response_schema or {}
    found = await backend.runtime.call_plain(partial(schemas.faults, schema, data))
    if faults := tuple(Fault(("data", *path), message) for path, message in found):
        raise InvalidAnswerError("; ".join(map(str, faults)), faults)


def _already_answered(response: WorkflowResponse) -> AlreadyAnsweredError:
    return AlreadyAnsweredError(
        f"request {response.request_id!r} already has another answer", response
    )


def _explain(refusal: RefusedError, run_id: UUID, request_id: str) -> StoreError:
    if refusal.reason == "wrong_form":
        return InvalidAnswerError(_NEEDS[Form(refusal.detail.encode())])
    if refusal.reason == "unknown_run":
        return UnknownRunError(f"there is no run {run_id}")
    return outcomes.refusal_error(refusal.reason, request_id, refusal.detail)


async def assign(
    backend: Backend,
    tenant: Tenant,
    session_id: str,
    request_id: str,
    assignee: str | None,
    group: str | None,
    by: str | None,
    groups: Iterable[str],
) -> WorkflowPendingRequest:
    if assignee and group:
        raise InvalidInputError("assignee and group: give one of them, not both")
    owner, identities = routing.owner(assignee, group), _identities(by, groups)
    while True:
        try:
            call = scripts.assign(tenant, session_id, request_id, owner, assignee, by, identities)
            return outcomes.request_of(await backend.client.run(call))
        except RefusedError as refusal:
            if refusal.reason not in ("overdue", "answered"):
                raise outcomes.refusal_error(refusal.reason, request_id, refusal.detail) from None
        found = await outcomes.standing_of(backend, tenant, session_id, request_id)
        if found.standing == "answered" and found.outcome:
            response = outcomes.response_of(found.outcome)
            raise AlreadyAnsweredError(f"request {request_id!r} is already answered", response)
