"""The inbox's methods."""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Any, Self, Unpack
from uuid import UUID, uuid4

from redis_store import fields, telemetry
from redis_store.blocking import Job
from redis_store.commands import inbox as scripts
from redis_store.errors import InvalidInputError
from redis_store.fields import check, check_optional
from redis_store.formats.keys import Tenant
from redis_store.inbox import answering, outcomes, pages, publishing, waiting
from redis_store.models import (
    FailedDelivery,
    Outcome,
    QueryFields,
    WorkflowPendingRequest,
    WorkflowRequest,
    WorkflowRequestForm,
    WorkflowRequestQuery,
    WorkflowResponse,
)
from redis_store.store import leases, listing, queries
from redis_store.store.async_store import AsyncRedisRequestStore
from redis_store.store.queries import query_of
from redis_store.tenancy import current_tenant

# Within the class, `list` is a method.
Requests = list[WorkflowPendingRequest]
Outcomes = list[Outcome]
Failures = list[FailedDelivery]
Names = list[str]


def _logical(session_id: str, request_id: str) -> tuple[str, str]:
    session_id = check("session_id", fields.name, session_id)
    return session_id, check("request_id", fields.name, request_id)


@telemetry.traced("inbox")
class AsyncInbox:
    """The inbox for asyncio. Every call uses the caller's tenant and the server's clock."""

    def __init__(self, store: AsyncRedisRequestStore) -> None:
        if not isinstance(store, AsyncRedisRequestStore):
            raise InvalidInputError("store: an AsyncInbox needs an AsyncRedisRequestStore")
        self.store = store
        self._backend = store.backend

    def for_tenant(self, tenant_id: str) -> Self:
        """A view that is bound to one tenant."""
        return type(self)(self.store.for_tenant(tenant_id))

    def _tenant(self) -> Job[Tenant]:
        return self._backend.tenant(self.store.tenant_id)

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
        remind_after: Iterable[timedelta] = (),
    ) -> Requests:
        """Writes a waiting run with its requests. Harmless to repeat with the same `run_id`."""
        return await publishing.publish(
            self._backend,
            await self._tenant(),
            requests,
            check("session_id", fields.name, session_id),
            check("workflow_name", fields.name, workflow_name),
            check_optional("run_id", fields.uuid, run_id),
            check_optional("expires_in", fields.duration, expires_in),
            check_optional("checkpoint_id", fields.name, checkpoint_id),
            bool(deliver),
            check("remind_after", fields.reminder_delays, remind_after),
        )

    async def set_checkpoint(
        self, session_id: str, checkpoint_id: str, *, run_id: UUID | str | None = None
    ) -> None:
        """Moves the session's checkpoint on without publishing anything.

        With the `response_run_id` of a handler's answer, it also marks that answer delivered.
        """
        await publishing.set_checkpoint(
            self._backend,
            await self._tenant(),
            check("session_id", fields.name, session_id),
            check("checkpoint_id", fields.name, checkpoint_id),
            check_optional("run_id", fields.uuid, run_id),
        )

    async def list(
        self, query: WorkflowRequestQuery | None = None, **keywords: Unpack[QueryFields]
    ) -> Requests:
        """A page of the store's listing, with what each row asks."""
        query = query_of(query, keywords)
        return await pages.list_requests(self._backend, await self._tenant(), query)

    async def count(
        self, query: WorkflowRequestQuery | None = None, **keywords: Unpack[QueryFields]
    ) -> int:
        """The size of the whole listing under the query's filters."""
        query = query_of(query, keywords)
        return await listing.count(self._backend, await self._tenant(), query)

    async def list_by_run(self, run_id: UUID | str) -> Requests:
        """The requests of a run that still waits, answered or not."""
        run_id = check("run_id", fields.uuid, run_id)
        return await pages.list_by_run(self._backend, await self._tenant(), run_id)

    async def history(
        self, query: WorkflowRequestQuery | None = None, **keywords: Unpack[QueryFields]
    ) -> Outcomes:
        """A page of the tenant's outcomes, newest first, under the query's filters but `state`."""
        query = query_of(query, keywords)
        return await pages.history(self._backend, await self._tenant(), query)

    async def count_history(
        self, query: WorkflowRequestQuery | None = None, **keywords: Unpack[QueryFields]
    ) -> int:
        """The size of the whole history under the query's filters but `state`."""
        query = query_of(query, keywords)
        return await listing.count(self._backend, await self._tenant(), query, queries.HISTORY)

    async def workflows(
        self, query: WorkflowRequestQuery | None = None, **keywords: Unpack[QueryFields]
    ) -> Names:
        """The workflows that have an open request or an outcome among the query's owners."""
        query = query_of(query, keywords)
        return await pages.workflows(self._backend, await self._tenant(), query)

    async def get(self, session_id: str, request_id: str) -> WorkflowPendingRequest | None:
        """The head of a logical request."""
        logical = _logical(session_id, request_id)
        found = await self._backend.client.run(scripts.get(await self._tenant(), *logical))
        return found and outcomes.request_of(found)

    async def get_response(self, session_id: str, request_id: str) -> WorkflowResponse | None:
        """The current answer."""
        logical = _logical(session_id, request_id)
        found = await self._backend.client.run(scripts.get_outcome(await self._tenant(), *logical))
        is_answered = found.standing == "answered"
        return outcomes.response_of(found.outcome) if found.outcome and is_answered else None

    async def get_outcome(self, session_id: str, request_id: str) -> Outcome | None:
        """The latest outcome, or None while the request is open or unknown."""
        logical = _logical(session_id, request_id)
        found = await outcomes.standing_of(self._backend, await self._tenant(), *logical)
        return found.outcome and outcomes.outcome_of(found.outcome)

    async def respond(
        self,
        run_id: UUID | str,
        request_id: str,
        *,
        approved: bool | None = None,
        text: str | None = None,
        data: Any = None,
        responded_by: str | None = None,
        groups: Iterable[str] = (),
    ) -> WorkflowResponse:
        """Answers a request. One answer wins; the same one again returns the same response."""
        return await answering.respond(
            self._backend,
            await self._tenant(),
            check("run_id", fields.uuid, run_id),
            check("request_id", fields.name, request_id),
            *(approved, text, data, responded_by, groups),
        )

    async def assign(
        self,
        session_id: str,
        request_id: str,
        *,
        assignee: str | None = None,
        group: str | None = None,
        by: str | None = None,
        groups: Iterable[str] = (),
    ) -> WorkflowPendingRequest:
        """Gives an unanswered request to a person, a group or, with neither, everyone.

        With `by`, that person, who is in `groups`, must be allowed to answer it at that moment.
        """
        return await answering.assign(
            self._backend,
            await self._tenant(),
            *_logical(session_id, request_id),
            check_optional("assignee", fields.name, assignee),
            check_optional("group", fields.name, group),
            check_optional("by", fields.name, by),
            groups,
        )

    async def withdraw(self, session_id: str, request_id: str) -> bool:
        """Ends one unanswered request as cancelled. False if there is none."""
        logical = _logical(session_id, request_id)
        return await self._backend.client.run(scripts.withdraw(await self._tenant(), *logical))

    async def wait(
        self, session_id: str, request_id: str, timeout: float | None = None
    ) -> WorkflowResponse:
        """Waits up to `timeout` seconds for the answer, or raises for any other outcome."""
        logical = _logical(session_id, request_id)
        timeout = check_optional("timeout", fields.seconds, timeout)
        tenant_id = self.store.tenant_id or current_tenant()
        return await waiting.wait(self._backend, tenant_id, *logical, timeout)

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
        tenant = await self._tenant()
        leases.give_up(tenant, session_id)
        return await self._backend.repeat(tenant, partial(scripts.cancel, tenant, session_id))

    def watch(
        self, *, after: str | None = None, timeout: float | None = None
    ) -> waiting.AsyncWatch:
        """The tenant's changes from now, or behind a cursor. Ends after `timeout` quiet seconds."""
        timeout = check_optional("timeout", fields.seconds, timeout)
        tenant_id = self.store.tenant_id or current_tenant()
        return waiting.AsyncWatch(self._backend, tenant_id, after, timeout)

    async def list_failed(
        self, *, skip: int = 0, take: int = 50, after: str | None = None
    ) -> Failures:
        """A page of the deliveries that used up their attempts, oldest failure first."""
        window = queries.window(
            after, check("skip", fields.integer, skip), check("take", fields.integer, take)
        )
        found = await self._backend.client.run(scripts.list_failed(await self._tenant(), *window))
        return [pages.failure_of(stored) for stored in found]

    async def get_failed(self, session_id: str, request_id: str) -> FailedDelivery | None:
        """The request's delivery, if that has used up its attempts."""
        logical = _logical(session_id, request_id)
        found = await self._backend.client.run(scripts.get_failed(await self._tenant(), *logical))
        return found and pages.failure_of(found)

    async def retry(self, session_id: str, request_id: str) -> bool:
        """Starts a failed delivery again, with fresh attempts. False if there is none."""
        return await self._resolve_failed(session_id, request_id, True)

    async def discard(self, session_id: str, request_id: str) -> bool:
        """Drops a failed delivery, which frees its session. False if there is none."""
        return await self._resolve_failed(session_id, request_id, False)

    async def _resolve_failed(self, session_id: str, request_id: str, retries: bool) -> bool:
        logical, tenant = _logical(session_id, request_id), await self._tenant()
        return await self._backend.client.run(scripts.resolve_failed(tenant, *logical, retries))
