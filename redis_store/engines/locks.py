"""One `start` or `send` at a time for a session, and a worker that takes over from a dead one.

A lock is a request with a deadline, in a tenant of its own, so that it shows in nobody's inbox. Its
holder keeps replacing it with a later one. If the holder dies, it expires and a worker hears of it.
"""

import asyncio
import random
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, cast
from uuid import uuid4

from redis_store import (
    AsyncInbox,
    Inbox,
    StoreError,
    WorkflowPendingRequest,
    WorkflowRequest,
)
from redis_store.blocking import Job, finish
from redis_store.engines.engine import Session, log, resolved
from redis_store.engines.questions import digest

LOCK_TENANT = "redis_store.engines"
_MAX_POLL_SECONDS = 0.1  # random, so that callers who have met do not meet again

# `on_finished` may call `send`, while the `start` that called it still holds the lock.
_outer: ContextVar["Lock | None"] = ContextVar("redis_store_lock", default=None)


def session_of(lock: WorkflowPendingRequest) -> Session:
    return Session(**cast(dict[str, str], lock.payload))


class Lock:
    def __init__(self, inbox: Inbox | AsyncInbox, session: Session, lease: timedelta) -> None:
        self._inbox, self._session, self._lease = inbox.for_tenant(LOCK_TENANT), session, lease
        self._name = digest(session)
        self._own: WorkflowPendingRequest | None = None
        self.is_nested = False
        self.has_unfinished_work = False  # if still set at the release, a worker takes over

    @asynccontextmanager
    async def held(self) -> AsyncIterator["Lock"]:
        if (outer := _outer.get()) and outer._own and outer._session == self._session:
            self.is_nested = True
            yield self
            return
        token = _outer.set(self)
        try:
            await self._acquire()
            repeat = _in_task if isinstance(self._inbox, AsyncInbox) else _in_thread
            async with repeat(self._renew, self._lease.total_seconds() / 3):
                yield self
        finally:
            _outer.reset(token)
            await self._release()

    async def _acquire(self) -> None:
        """A caller holds the lock once it has published its own and then sees no other."""
        while True:
            own = self._own = await self._publish(self._lease)
            locks = await resolved(self._inbox.list(session_id=self._name))
            if all(lock.run_id == own.run_id for lock in locks):
                return
            await self._replace(None)
            sleep = asyncio.sleep if isinstance(self._inbox, AsyncInbox) else time.sleep
            await resolved(sleep(random.uniform(0, _MAX_POLL_SECONDS)))

    async def _renew(self) -> None:
        try:
            await self._replace(await self._publish(self._lease))
        except StoreError as error:
            log.warning("%s: its lock could not be renewed: %s", self._session, error)

    async def _release(self) -> None:
        try:
            if self.has_unfinished_work:
                await self._publish(timedelta(0))
            await self._replace(None)
        except StoreError as error:
            self._own = None
            log.warning("%s: its lock is left to expire: %s", self._session, error)

    async def _publish(self, expires_in: timedelta) -> WorkflowPendingRequest:
        lock = WorkflowRequest(
            request_id=uuid4().hex, form="Boolean", payload=self._session._asdict()
        )
        published: list[WorkflowPendingRequest] = await resolved(
            self._inbox.publish(
                [lock],
                session_id=self._name,
                workflow_name=self._session.workflow_name,
                expires_in=expires_in,
            )
        )
        return published[0]

    async def _replace(self, lock: WorkflowPendingRequest | None) -> None:
        earlier, self._own = self._own, lock
        if earlier:
            await resolved(self._inbox.store.erase_run(earlier.run_id))


@asynccontextmanager
async def _in_thread(job: Callable[[], Job[Any]], seconds: float) -> AsyncIterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            finish(job())

    thread = threading.Thread(target=repeat, name="redis-store-lock", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@asynccontextmanager
async def _in_task(job: Callable[[], Job[Any]], seconds: float) -> AsyncIterator[None]:
    done = asyncio.get_running_loop().create_future()

    async def repeat() -> None:
        while not (await asyncio.wait([done], timeout=seconds))[0]:
            await job()

    task = asyncio.create_task(repeat(), name="redis-store-lock")
    try:
        yield
    finally:
        done.set_result(None)
        await task
