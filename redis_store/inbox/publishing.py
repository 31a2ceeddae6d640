"""Publishing a run's requests, and moving a session's checkpoint on without them."""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from itertools import islice
from uuid import UUID

from redis_store import fields, schemas, telemetry
from redis_store.commands import inbox as scripts
from redis_store.commands.script import RefusedError
from redis_store.errors import (
    InvalidInputError,
    LeaseLostError,
    RequestConflictError,
    RunNotWaitingError,
    StoreError,
    UnknownRunError,
)
from redis_store.formats import events, routing, rows, runs, traces
from redis_store.formats.keys import Tenant
from redis_store.models import WorkflowPendingRequest, WorkflowRequest
from redis_store.positions import optional_stamp
from redis_store.store.adding import too_many_rows
from redis_store.store.backend import Backend
from redis_store.store.leases import fence_for

_CONFLICTS = {
    "handed": "was answered, and that answer has been delivered or dropped",
    "expired": "has expired",
    "other_content": "was asked with other content",
}


async def publish(
    backend: Backend,
    tenant: Tenant,
    given: Iterable[WorkflowRequest],
    session_id: str,
    workflow_name: str,
    given_run_id: UUID | None,
    expires_in: timedelta | None,
    checkpoint_id: str | None,
    deliver: bool,
    remind_after: list[timedelta],
) -> list[WorkflowPendingRequest]:
    is_fresh, run_id = not given_run_id, given_run_id.bytes if given_run_id else runs.new_run_id()
    asked: dict[str, scripts.Asked] = {}
    size, traceparent = 0, telemetry.recorder and telemetry.recorder.traceparent()
    for sequence, unchecked in enumerate(_listed(given, run_id)):
        field = f"requests[{sequence}]"
        request = events.checked(field, unchecked)
        event = events.encode(field, request, checkpoint_id)
        if request.request_id in asked:
            raise RequestConflictError(f"request_id {request.request_id!r} is given twice")
        if (size := size + len(event)) > fields.MAX_PUBLISH_BYTES:
            raise InvalidInputError("requests: must be at most 16 MiB together")
        if request.response_schema is not None:
            rule = (f"{field}.response_schema", schemas.require_usable, request.response_schema)
            await backend.runtime.call_plain(partial(fields.check, *rule))
        asked[request.request_id] = scripts.Asked(
            request.request_id,
            events.form_of(request),
            events.digest(request.port_id, request),
            optional_stamp(request.expires_at),
            routing.encode(request.assignee, request.group, request.excluded),
            rows.encode_tail(
                workflow_name,
                run_id,
                tenant.name,
                session_id,
                request.request_id,
                request.port_id,
                sequence,
            ),
            traces.append(event, events.Event, traceparent) if traceparent else event,
        )

    requests, (lease, lease_token) = list(asked.values()), fence_for(tenant)
    call = scripts.publish(
        tenant,
        tenant.name,
        session_id,
        run_id,
        is_fresh,
        runs.is_response_run(run_id),
        workflow_name,
        checkpoint_id,
        deliver,
        None if expires_in is None else expires_in.days * 86400 + expires_in.seconds,
        expires_in.microseconds if expires_in else 0,
        lease,
        lease_token,
        [b"%d" % fields.retention_micros(delay) for delay in remind_after],
        requests,
    )
    try:
        stored = await backend.client.run(call)
    except RefusedError as refusal:
        if fault := _CONFLICTS.get(refusal.reason):
            request_id = requests[int(refusal.detail)].request_id
            raise RequestConflictError(
                f"request {request_id!r} {fault}: a new question needs a new id"
            ) from None
        raise _explain(refusal.reason, UUID(bytes=run_id)) from None
    if len(stored) == 1:
        [(body, first_event, mark, people)] = stored
        assert body
        return [events.join_one(body, first_event or requests[0].event, mark, people)]
    bodies, first_events, marks, routings = zip(*stored, strict=True)
    own_events = first_events if first_events[0] else [request.event for request in requests]
    return events.join(bodies, own_events, marks, routings)


def _listed(given: Iterable[WorkflowRequest], run_id: bytes) -> list[WorkflowRequest]:
    requests = list(islice(fields.items("requests", given), fields.MAX_ROWS_PER_RUN + 1))
    if not requests:
        raise InvalidInputError("requests: must not be empty, or the run would wait for nothing")
    if len(requests) > fields.MAX_ROWS_PER_RUN:
        raise too_many_rows("requests", UUID(bytes=run_id))
    return requests


async def set_checkpoint(
    backend: Backend, tenant: Tenant, session_id: str, checkpoint_id: str, run_id: UUID | None
) -> None:
    run = run_id.bytes if run_id else None
    is_response_run = bool(run and runs.is_response_run(run))
    call = scripts.set_checkpoint(
        tenant, session_id, checkpoint_id, run, is_response_run, *fence_for(tenant)
    )
    try:
        await backend.client.run(call)
    except RefusedError as refusal:
        if refusal.reason == "unknown_session":
            raise UnknownRunError(f"session {session_id!r} has no run") from None
        raise _explain(refusal.reason, run_id) from None


def _explain(reason: str, run_id: UUID | None) -> StoreError:
    match reason:
        case "lease_lost":
            return LeaseLostError("this delivery was taken over, cancelled or erased")
        case "unknown_run":
            return UnknownRunError(f"there is no run {run_id} in this session")
        case "erased":
            return UnknownRunError(f"run {run_id} was published, and then erased at once")
        case "run_closed":
            return RunNotWaitingError(f"run {run_id} is closed")
        case _:
            return RequestConflictError(
                f"run {run_id} exists with another session or other requests"
            )
