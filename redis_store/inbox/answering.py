"""Taking an answer."""

from typing import Any
from uuid import UUID

from pydantic_core import from_json, to_json

from redis_store import schemas
from redis_store.errors import (
    AlreadyAnsweredError,
    InvalidAnswerError,
    RequestExpiredError,
    RunNotWaitingError,
    StoreError,
    UnknownRequestError,
    UnknownRunError,
)
from redis_store.models import WorkflowResponse
from redis_store.storage import events, questions, runs
from redis_store.storage.keys import Tenant
from redis_store.storage.scripts import RefusedError
from redis_store.store.backend import Backend

_NEEDS = {
    "B": "approved: a Boolean request needs true or false",
    "T": "text: a Text request needs text that is not blank",
    "P": "approved: a PlanReview needs true, or false with the revision as text",
    "J": "data: a Json request needs data other than null",
    "S": "data: a Json request needs data other than null",
}


async def respond(
    backend: Backend,
    tenant: Tenant,
    run_id: UUID,
    request_id: str,
    approved: bool | None,
    text: str | None,
    data: Any,
    responded_by: str | None,
) -> WorkflowResponse:
    """One round trip: the script is told which forms the answer fits. A schema takes a second."""
    answer = questions.encode_answer(approved, text, data, responded_by)
    forms, response_run = _fitting_forms(approved, text, data), runs.new_response_run_id()
    checked = b""
    while True:
        arguments = (run_id.bytes, request_id, forms, checked, *answer, response_run)
        try:
            reply = await backend.run("respond", tenant, *arguments)
        except RefusedError as refusal:
            if refusal.reason == "wrong_form":
                raise InvalidAnswerError(_NEEDS[refusal.detail]) from None
            if refusal.reason == "unknown_run":
                raise UnknownRunError(f"there is no run {run_id}") from None
            raise outcome_error(refusal.reason, request_id) from None
        if reply[0] is not None:
            return questions.Question(reply).response(tenant.name)
        _, event, checked = reply
        schema = events.decode(event)["response_schema"] or {}
        as_stored = from_json(to_json(data))  # a tuple has become an array, for one
        if fault := schemas.mismatch(schema, as_stored):
            raise InvalidAnswerError(fault)


def _fitting_forms(approved: bool | None, text: str | None, data: Any) -> str:
    has_text = bool(text and text.strip())
    fits = {
        "B": approved is not None,
        "T": has_text,
        "P": approved or (approved is False and has_text),
        "JS": data is not None,
    }
    return "".join(form for form, fit in fits.items() if fit)


def outcome_error(reason: str, request_id: str) -> StoreError:
    """For a request that cannot give or take an answer."""
    request = f"request {request_id!r}"
    match reason:
        case "unknown_request":
            return UnknownRequestError(f"there is no {request}")
        case "answered":
            return AlreadyAnsweredError(f"{request} already has another answer")
        case "marked":
            return AlreadyAnsweredError(f"{request} was marked answered, with no answer stored")
        case "expired":
            return RequestExpiredError(f"the deadline of {request} has passed")
        case _:
            return RunNotWaitingError(f"the run of {request} no longer waits")
