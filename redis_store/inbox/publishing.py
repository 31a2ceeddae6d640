"""Publishing a run's requests."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import islice
from uuid import UUID

from redis_store import fields
from redis_store.errors import (
    InvalidInputError,
    LeaseLostError,
    RequestConflictError,
    RunNotWaitingError,
    StoreError,
    UnknownRunError,
)
from redis_store.inbox.leases import fence_for
from redis_store.models import WorkflowPendingRequest, WorkflowRequest
from redis_store.positions import to_stamp
from redis_store.storage import events, questions, rows, runs
from redis_store.storage.keys import Tenant, workflow_fingerprint
from redis_store.storage.scripts import RefusedError
from redis_store.store.adding import too_many_rows
from redis_store.store.backend import Backend
from redis_store.transport.wires import Argument


async def publish(
    backend: Backend,
    tenant: Tenant,
    given: Iterable[WorkflowRequest],
    session_id: str,
    workflow_name: str,
    run_id: UUID,
    expires_in: timedelta | None,
    checkpoint_id: str | None,
    deliver: bool,
) -> list[WorkflowPendingRequest]:
    requests, encoded = _checked(given, run_id, checkpoint_id)
    arguments: list[Argument] = [
        *(tenant.name, run_id.bytes, int(runs.is_response_run(run_id)), session_id),
        *(workflow_name, workflow_fingerprint(workflow_name), checkpoint_id or "", int(deliver)),
        *(("", "") if expires_in is None else seconds_and_micros(expires_in)),
        *fence_for(tenant),
    ]
    for sequence, (request, event) in enumerate(zip(requests, encoded, strict=True)):
        identity = (workflow_name, run_id, tenant.name, session_id, request.request_id)
        arguments += (
            request.request_id,
            questions.form_letter(request),
            questions.content_digest(request),
            to_stamp(request.expires_at) if request.expires_at else "",
            rows.published_tail(*identity, request.port_id, sequence),
            event,
        )
    try:
        stored, *first_events = await backend.run("publish", tenant, *arguments)
    except RefusedError as refusal:
        raise _explain(refusal.reason, run_id, requests[int(refusal.detail)].request_id) from None
    return events.join(stored, first_events[0] if first_events else encoded)


def seconds_and_micros(duration: timedelta) -> tuple[int, int]:
    return duration.days * 86400 + duration.seconds, duration.microseconds


def _checked(
    given: Iterable[WorkflowRequest], run_id: UUID, checkpoint_id: str | None
) -> tuple[list[WorkflowRequest], list[bytes]]:
    unchecked = list(islice(fields.items("requests", given), fields.MAX_ROWS_PER_RUN + 1))
    if not unchecked:
        raise InvalidInputError("requests: must not be empty, or the run would wait for nothing")
    if len(unchecked) > fields.MAX_ROWS_PER_RUN:
        raise too_many_rows("requests", run_id)
    requests: dict[str, WorkflowRequest] = {}
    encoded, size = [], 0
    for index, candidate in enumerate(unchecked):
        request, event = events.encode(f"requests[{index}]", candidate, checkpoint_id)
        if request.request_id in requests:
            raise RequestConflictError(f"request_id {request.request_id!r} is given twice")
        size += len(event)
        if size > fields.MAX_PUBLISH_BYTES:
            raise InvalidInputError("requests: must be at most 16 MiB together")
        requests[request.request_id] = request
        encoded.append(event)
    return list(requests.values()), encoded


def _explain(reason: str, run_id: UUID, request_id: str) -> StoreError:
    match reason:
        case "lease_lost":
            return LeaseLostError("this delivery was taken over, cancelled or erased")
        case "erased":
            return UnknownRunError(f"run {run_id} was published, and then erased at once")
        case "run_closed":
            return RunNotWaitingError(f"run {run_id} is closed")
        case "other_run":
            return RequestConflictError(
                f"run {run_id} exists with another session or other requests"
            )
        case "handed":
            fault = "was answered, and a handler has had that answer"
        case _:
            fault = "was asked with other content"
    return RequestConflictError(f"request {request_id!r} {fault}: a new question needs a new id")
