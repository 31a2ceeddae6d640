"""Waiting for one request's outcome, and watching all of a tenant's changes."""

import math
from collections import deque
from time import monotonic
from typing import Any, Self
from uuid import UUID

from redis_store.blocking import finish
from redis_store.errors import InvalidInputError, StoreUnavailableError, WaitTimeoutError
from redis_store.inbox.answering import outcome_error
from redis_store.models import Change, ChangeKind, WorkflowResponse
from redis_store.storage.keys import Tenant
from redis_store.storage.questions import Question
from redis_store.store.backend import Backend
from redis_store.transport.runtime import Mailbox

_POLL = 5.0  # seconds; all that a missed wake-up can cost
_OUTAGE_POLL = 0.5
_KINDS = {kind[0].encode(): kind for kind in ChangeKind}


async def _pause(mailbox: Mailbox[bytes], seconds: float) -> None:
    await mailbox.get(min(seconds, _POLL))
    mailbox.drain()


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else monotonic() + timeout


async def wait(
    backend: Backend, tenant: Tenant, session_id: str, request_id: str, timeout: float | None
) -> WorkflowResponse:
    """Subscribes first and then looks, so no answer can fall between the two."""
    deadline, mailbox = _deadline(timeout), backend.runtime.mailbox()
    listener = backend.listener(backend.namespace.changes_channel)
    with listener.subscribe(tenant.id + session_id.encode(), mailbox):
        while True:
            call = backend.link.script(
                "outcome", tenant.partition, tenant.id, session_id, request_id
            )
            try:
                state, *detail = await backend.link.call(call, patience=_OUTAGE_POLL)
            except StoreUnavailableError:
                if monotonic() >= deadline:
                    raise
                state, detail = b"pending", [_OUTAGE_POLL * 1000]
            if state == b"answered":
                return Question(detail[0]).response(tenant.name)
            if state != b"pending":
                raise outcome_error(state.decode(), request_id)
            left = deadline - monotonic()
            if left <= 0:
                raise WaitTimeoutError(f"request {request_id!r} is still pending")
            await _pause(mailbox, min(left, detail[0] / 1000))


class AsyncWatch:
    """An async iterator of changes. It starts in `async with`, or else at its first step."""

    def __init__(
        self, backend: Backend, tenant_id: str, after: str | None, timeout: float | None
    ) -> None:
        if after is not None and not (
            isinstance(after, str) and after.isascii() and after.isdigit() and len(after) <= 16
        ):
            raise InvalidInputError("after: must be the cursor of a change")
        self._backend, self._tenant_id, self._timeout = backend, tenant_id, timeout
        self._read_up_to = after or ""
        self._unread: deque[Change] = deque()
        self.cursor = after
        """Pass it as `after` to resume behind the last change that this watch gave."""

    async def __aenter__(self) -> Self:
        if self.cursor is None:
            await self._read()
            self.cursor = self._read_up_to
        return self

    async def __aexit__(self, *_: object) -> None:
        """A watch holds nothing between its steps."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Change:
        await self.__aenter__()
        if not self._unread:
            await self._await_changes()
        if not self._unread:
            raise StopAsyncIteration
        self.cursor = self._unread[0].cursor
        return self._unread.popleft()

    async def _await_changes(self) -> None:
        backend = self._backend
        deadline, mailbox = _deadline(self._timeout), backend.runtime.mailbox()
        tenant = await backend.tenant(self._tenant_id)
        with backend.listener(backend.namespace.changes_channel).subscribe(tenant.id, mailbox):
            while True:
                try:
                    await self._read()
                except StoreUnavailableError:
                    if monotonic() >= deadline:
                        raise
                left = deadline - monotonic()
                if self._unread or left <= 0:
                    return
                await _pause(mailbox, left)

    async def _read(self) -> None:
        tenant = await self._backend.tenant(self._tenant_id)
        position, missed, *found = await self._backend.run("changes", tenant, self._read_up_to, 100)
        self._read_up_to = position.decode()
        if missed:
            self._unread.append(Change(kind=ChangeKind.Missed, cursor=self._read_up_to))
        self._unread += (_change(*item) for item in found)


def _change(entry: bytes, session: Any, request: Any) -> Change:
    position, kind, run = entry[:16], entry[16:17], entry[17:33]  # see lua/include/feed.lua
    return Change(
        kind=_KINDS[kind],
        cursor=position.decode(),
        run_id=UUID(bytes=run),
        session_id=session,
        request_id=request,
    )


class Watch:
    """An iterator of changes, from the moment it is made."""

    def __init__(self, inner: AsyncWatch) -> None:
        self._async = finish(inner.__aenter__())

    @property
    def cursor(self) -> str | None:
        """Pass it as `after` to resume behind the last change that this watch gave."""
        return self._async.cursor

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Change:
        try:
            return finish(anext(self._async))
        except StopAsyncIteration:
            raise StopIteration from None
