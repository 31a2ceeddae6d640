"""The inbox's methods."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Self, Unpack
from uuid import UUID, uuid4

from redis_store import fields
from redis_store.blocking import Job
from redis_store.errors import InvalidInputError
from redis_store.fields import check, check_optional
from redis_store.inbox import answering, publishing, waiting
from redis_store.models import (
    FailedDelivery,
    WorkflowPendingRequest,
    WorkflowRequest,
    WorkflowRequestForm,
    WorkflowRequestQuery,
    WorkflowResponse,
)
from redis_store.storage import events
from redis_store.storage.keys import Tenant
from redis_store.storage.questions import Question
from redis_store.store import listing
from redis_store.store.async_store import AsyncRedisRequestStore
from redis_store.store.listing import QueryFields, query_of
from redis_store.tenancy import current_tenant

Requests = list[WorkflowPendingRequest]
Failures = list[FailedDelivery]


def _logical(session_id: str, request_id: str) -> tuple[str, str]:
    session_id = check("session_id", fields.name, session_id)
    return session_id, check("request_id", fields.name, request_id)


class AsyncInbox:
    """The inbox for asyncio. Every call uses the caller's tenant and the server's clock."""

    def __init__(self, store: AsyncRedisRequestStore) -> None:
        if not isinstance(store, AsyncRedisRequestStore):
            raise InvalidInputError("store: an AsyncInbox needs an AsyncRedisRequestStore")
        self.store = store
        self._backend = store._backend

    def for_tenant(self, tenant_id: str) -> Self:
        """A view that is bound to one tenant."""
        return type(self)(self.store.for_tenant(tenant_id))

    def _tenant(self) -> Job[Tenant]:
        return self._backend.tenant(self.store._tenant_id)

    async def publish(
        self,
        requests: Iterable[WorkflowRequest],
        *,
        session_id: str,
        workflow_name: str,
        run_id: UUID | str | None = None,
        expires_in: timedelta | None = None,
        checkpoint_id: str | None = None,
        deliver: bool = True,
    ) -> Requests:
        """Writes a waiting run with its requests. Harmless to repeat with the same `run_id`."""
        return await publishing.publish(
            self._backend,
            await self._tenant(),
            requests,
            check("session_id", fields.name, session_id),
            check("workflow_name", fields.name, workflow_name),
            check_optional("run_id", fields.uuid, run_id) or uuid4(),
            check_optional("expires_in", fields.duration, expires_in),
            check_optional("checkpoint_id", fields.name, checkpoint_id),
            bool(deliver),
        )

    async def list(
        self, query: WorkflowRequestQuery | None = None, **keywords: Unpack[QueryFields]
    ) -> Requests:
        """A page of the store's listing, with what each row asks."""
        query = query_of(query, keywords)
        found = await listing.page(self._backend, await self._tenant(), query, with_events=True)
        return events.join_pairs(found)

    async def count(
        self, query: WorkflowRequestQuery | None = None, **keywords: Unpack[QueryFields]
    ) -> int:
        """The size of the whole listing under the query's filters."""
        return await self.store.count(query, **keywords)

    async def list_by_run(self, run_id: UUID | str) -> Requests:
        """The requests of a run that still waits, answered or not."""
        run = check("run_id", fields.uuid, run_id).bytes
        found = await self._backend.run("list_by_run", await self._tenant(), run, 1)
        return events.join_run(found)

    async def get(self, session_id: str, request_id: str) -> WorkflowPendingRequest | None:
        """The head of a logical request."""
        logical = _logical(session_id, request_id)
        found = await self._backend.run("get", await self._tenant(), *logical)
        return events.join_pairs(found)[0] if found else None

    async def get_response(self, session_id: str, request_id: str) -> WorkflowResponse | None:
        """The current answer."""
        logical, tenant = _logical(session_id, request_id), await self._tenant()
        state, *detail = await self._backend.run("outcome", tenant, *logical)
        return Question(detail[0]).response(tenant.name) if state == b"answered" else None

    async def respond(
        self,
        run_id: UUID | str,
        request_id: str,
        *,
        approved: bool | None = None,
        text: str | None = None,
        data: Any = None,
        responded_by: str | None = None,
    ) -> WorkflowResponse:
        """Answers a request. One answer wins; the same one again returns the same response."""
        return await answering.respond(
            self._backend,
            await self._tenant(),
            check("run_id", fields.uuid, run_id),
            check("request_id", fields.name, request_id),
            *(approved, text, data, responded_by),
        )

    async def wait(
        self, session_id: str, request_id: str, timeout: float | None = None
    ) -> WorkflowResponse:
        """Waits up to `timeout` seconds for the answer, or raises for any other outcome."""
        logical = _logical(session_id, request_id)
        timeout = check_optional("timeout", fields.seconds, timeout)
        return await waiting.wait(self._backend, await self._tenant(), *logical, timeout)

    async def ask(
        self,
        prompt: str,
        *,
        expires_in: timedelta,
        form: WorkflowRequestForm | str = "Boolean",
        workflow_name: str = "ask",
    ) -> WorkflowResponse:
        """Publishes one request in a new session, and waits for its answer."""
        values = {"request_id": "ask", "form": form, "prompt": prompt}
        [request] = await self.publish(
            [check("", WorkflowRequest.model_validate, values)],
            session_id=str(uuid4()),
            workflow_name=workflow_name,
            expires_in=check("expires_in", fields.duration, expires_in),
            deliver=False,
        )
        return await self.wait(request.session_id, request.request_id)

    async def cancel(self, session_id: str) -> int:
        """Ends the session's live runs, drops its deliveries, and returns how many runs."""
        session_id = check("session_id", fields.name, session_id)
        return await self._backend.repeat("cancel", await self._tenant(), session_id)

    def watch(
        self, *, after: str | None = None, timeout: float | None = None
    ) -> waiting.AsyncWatch:
        """The tenant's changes from now, or behind a cursor. Ends after `timeout` quiet seconds."""
        timeout = check_optional("timeout", fields.seconds, timeout)
        tenant_id = self.store._tenant_id or current_tenant()
        return waiting.AsyncWatch(self._backend, tenant_id, after, timeout)

    async def list_failed(
        self, *, skip: int = 0, take: int = 50, after: str | None = None
    ) -> Failures:
        """A page of the deliveries that used up their attempts, oldest failure first."""
        window = listing.window(
            after, check("skip", fields.integer, skip), check("take", fields.integer, take)
        )
        found = await self._backend.run("list_failed", await self._tenant(), *window)
        return [Question(described).failure() for described in found]

    async def retry(self, session_id: str, request_id: str) -> bool:
        """Starts a failed delivery again, with fresh attempts. False if there is none."""
        return await self._resolve_failed(session_id, request_id, "retry")

    async def discard(self, session_id: str, request_id: str) -> bool:
        """Drops a failed delivery, which frees its session. False if there is none."""
        return await self._resolve_failed(session_id, request_id, "discard")

    async def _resolve_failed(self, session_id: str, request_id: str, how: str) -> bool:
        logical, tenant = _logical(session_id, request_id), await self._tenant()
        return bool(int(await self._backend.run("resolve_failed", tenant, *logical, how)))
