"""The routes of a tenant's callers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from redis_store import (
    AsyncInbox,
    AsyncWatch,
    StoreError,
    UnknownRunError,
    WorkflowRequestState,
)
from redis_store.fields import MAX_PAGE
from redis_store.http import bodies
from redis_store.http.access import Authenticate, Caller, identify
from redis_store.http.problems import Problem, documented

_HEARTBEAT = 15
_STREAM_LIFE = 300  # seconds; reconnecting checks the caller again
_ANY_CASE_STATE = "^({})$".format(
    "|".join("".join(f"[{c.upper()}{c.lower()}]" for c in state) for state in WorkflowRequestState)
)
_PAGE_HEADERS = {
    "X-Total-Count": {"description": "The size of the listing.", "schema": {"type": "integer"}},
    "X-Next-Cursor": {
        "description": "`after` for the next page, if this one is full.",
        "schema": {"type": "string"},
    },
}

RunId = Annotated[UUID, Path(alias="runId")]
WorkflowName = Annotated[str, Query(alias="workflowName", description="Empty means no filter.")]


def routes(root: AsyncInbox, authenticate: Authenticate) -> APIRouter:
    router = APIRouter(prefix="/api", responses=documented(400, 401, 403, 503))

    async def signed_in(request: Request) -> Caller:
        return await identify(authenticate, request)

    caller_of = Depends(signed_in)

    @router.get("/me", response_model=bodies.Identity)
    async def get_caller(caller: Caller = caller_of) -> Response:
        """Who the caller is."""
        return bodies.model_json(bodies.Identity(**vars(caller)))

    @router.get(
        "/workflows/requests",
        response_model=bodies.PendingRequestsBody,
        responses={200: {"headers": _PAGE_HEADERS}},
    )
    async def list_requests(
        state: Annotated[str, Query(json_schema_extra={"pattern": _ANY_CASE_STATE})] = "Pending",
        workflow_name: WorkflowName = "",
        skip: int = 0,
        take: int = 50,
        after: str = "",
        caller: Caller = caller_of,
    ) -> Response:
        """A page of the tenant's requests. `state` is Pending, Answered or All, in any case."""
        inbox, name = root.for_tenant(caller.tenant_id), workflow_name or None
        found, total = await asyncio.gather(
            inbox.list(state=state, skip=skip, take=take, after=after, workflow_name=name),
            inbox.count(state=state, workflow_name=name),
        )
        headers = {"X-Total-Count": str(total)}
        if found and len(found) >= min(take, MAX_PAGE):
            headers["X-Next-Cursor"] = found[-1].cursor
        return bodies.requests_json(found, headers)

    @router.get("/workflows/counts", response_model=bodies.Counts)
    async def count_requests(
        workflow_name: WorkflowName = "", caller: Caller = caller_of
    ) -> Response:
        """How many requests are pending, and how many answered."""
        inbox, name = root.for_tenant(caller.tenant_id), workflow_name or None
        pending, answered = await asyncio.gather(
            inbox.count(workflow_name=name), inbox.count(state="Answered", workflow_name=name)
        )
        return bodies.model_json(bodies.Counts(pending=pending, answered=answered))

    @router.get(
        "/workflows/runs/{runId}/requests",
        response_model=bodies.PendingRequestsBody,
        responses=documented(404),
    )
    async def list_run_requests(run_id: RunId, caller: Caller = caller_of) -> Response:
        """The requests of a run that still waits, answered or not."""
        inbox = root.for_tenant(caller.tenant_id)
        found = await inbox.list_by_run(run_id)
        if not found and await inbox.store.get_run(run_id) is None:
            raise UnknownRunError(f"there is no run {run_id}")
        return bodies.requests_json(found)

    answer_schema = {"application/json": {"schema": bodies.AnswerBody.model_json_schema()}}

    @router.post(
        "/workflows/runs/{runId}/respond",
        status_code=202,
        response_model=bodies.ResponseBody,
        responses=documented(404, 409, 413, 415),
        openapi_extra={"requestBody": {"required": True, "content": answer_schema}},
    )
    async def respond(run_id: RunId, request: Request, caller: Caller = caller_of) -> Response:
        """Answers a request. The same answer again is accepted, and starts nothing."""
        if not caller.can_answer:
            raise Problem(403, "read_only", "this caller may read but not answer")
        answer = await bodies.read_answer(request)
        inbox = root.for_tenant(caller.tenant_id)
        return bodies.response_json(
            await inbox.respond(run_id, **vars(answer), responded_by=caller.name)
        )

    @router.get(
        "/workflows/events",
        response_class=StreamingResponse,
        responses={200: {"content": {"text/event-stream": {}}}},
    )
    async def watch_changes(
        last_event_id: Annotated[str, Header()] = "", caller: Caller = caller_of
    ) -> Response:
        """The tenant's changes as server-sent events, after a first one called `ready`."""
        inbox = root.for_tenant(caller.tenant_id)
        async with inbox.watch(after=last_event_id or None, timeout=_HEARTBEAT) as watch:
            headers = {**bodies.PRIVATE, "X-Accel-Buffering": "no"}
            return StreamingResponse(
                _events(watch), headers=headers, media_type="text/event-stream"
            )

    return router


async def _events(watch: AsyncWatch) -> AsyncIterator[bytes]:
    ends_at = monotonic() + _STREAM_LIFE
    yield f"retry: 1000\nid: {watch.cursor}\nevent: ready\ndata: {{}}\n\n".encode()
    with suppress(StoreError):  # the client reconnects, and resumes behind its last event
        while monotonic() < ends_at:
            change = await anext(watch, None)
            yield bodies.change_event(change) if change else b": still here\n\n"
