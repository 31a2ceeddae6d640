"""The worker's public face."""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, Unpack

from redis_store import fields
from redis_store.blocking import finish
from redis_store.errors import InvalidInputError, StoreError, StoreUnavailableError
from redis_store.inbox.async_inbox import AsyncInbox
from redis_store.inbox.sync_inbox import Inbox
from redis_store.models import DeliveryKind, WorkflowPendingRequest, WorkflowResponse
from redis_store.store.backend import Backend
from redis_store.transport.listener import ANYTHING
from redis_store.transport.runtime import Mailbox
from redis_store.worker.deliveries import Handlers
from redis_store.worker.policy import Policy, WorkerOptions
from redis_store.worker.shift import NUDGE, Shift

log = logging.getLogger("redis_store.worker")

OnAnswer = TypeVar("OnAnswer", bound=Callable[[WorkflowResponse], Any])
OnExpired = TypeVar("OnExpired", bound=Callable[[WorkflowPendingRequest], Any])


class _Worker:
    def __init__(self, backend: Backend, options: WorkerOptions) -> None:
        self._backend, self._policy = backend, Policy(**options)
        self._handlers: Handlers = {}
        self._mailbox: Mailbox[bytes] | None = None
        self._is_stopping = False

    def on_answer(self, workflow_name: str) -> Callable[[OnAnswer], OnAnswer]:
        """Registers the decorated function for a workflow's answers."""
        return self._registrar(DeliveryKind.Answer, workflow_name)

    def on_expired(self, workflow_name: str) -> Callable[[OnExpired], OnExpired]:
        """Registers the decorated function for a workflow's requests that expire unanswered."""
        return self._registrar(DeliveryKind.Expiry, workflow_name)

    def _registrar(self, kind: DeliveryKind, workflow_name: str) -> Callable[[Any], Any]:
        key = kind, fields.check("workflow_name", fields.name, workflow_name)

        def register(handler: Any) -> Any:
            if key in self._handlers:
                raise InvalidInputError(f"workflow {workflow_name!r} already has an {kind} handler")
            if inspect.iscoroutinefunction(handler) and not self._backend.runtime.is_async:
                raise InvalidInputError("handler: a coroutine function needs an AsyncWorker")
            self._handlers[key] = handler
            if mailbox := self._mailbox:
                mailbox.put(ANYTHING)
            return handler

        return register

    def stop(self) -> None:
        """Makes `run` return once the running handlers have finished.

        Safe from any thread, from a signal handler, and before `run` has begun.
        """
        self._is_stopping = True
        if mailbox := self._mailbox:
            mailbox.put(NUDGE)

    @contextmanager
    def _running(self) -> Iterator[Mailbox[bytes]]:
        if self._mailbox:
            raise StoreError("this worker is already running")
        self._mailbox = self._backend.runtime.mailbox()
        try:
            yield self._mailbox
        finally:
            self._mailbox, self._is_stopping = None, False

    async def _shift(self, mailbox: Mailbox[bytes]) -> Shift:
        keyspace = await self._backend.open()
        return Shift(self._backend, keyspace, self._policy, self._handlers, mailbox)

    async def _run(self) -> None:
        backend = self._backend
        with self._running() as mailbox:
            if not await self._reach_server(mailbox):
                return
            async with await self._shift(mailbox) as shift:
                with backend.listener(backend.namespace.work_channel).subscribe(ANYTHING, mailbox):
                    await shift.work(lambda: self._is_stopping)

    async def _reach_server(self, mailbox: Mailbox[bytes]) -> bool:
        while not self._is_stopping:
            try:
                await self._backend.open()
                return True
            except StoreUnavailableError as failure:
                log.warning("the worker keeps trying: %s", failure)
                await mailbox.get(1)
        return False

    async def _run_once(self) -> int:
        with self._running() as mailbox:
            async with await self._shift(mailbox) as shift:
                await shift.catch_up(lambda: self._is_stopping)
            return shift.started


class Worker(_Worker):
    """Expires, delivers and purges for all tenants. Handlers run on its threads."""

    def __init__(self, inbox: Inbox, **options: Unpack[WorkerOptions]) -> None:
        if not isinstance(inbox, Inbox):
            raise InvalidInputError("inbox: a Worker needs an Inbox; for asyncio use AsyncWorker")
        super().__init__(inbox._async._backend, options)
        self.inbox = inbox

    def run(self) -> None:
        """Works until `stop`."""
        finish(self._run())

    def run_once(self) -> int:
        """Does what is due now, waits for its handlers, and returns how many it ran."""
        return finish(self._run_once())


class AsyncWorker(_Worker):
    """The worker for asyncio. Handlers that are plain functions run in threads."""

    def __init__(self, inbox: AsyncInbox, **options: Unpack[WorkerOptions]) -> None:
        if not isinstance(inbox, AsyncInbox):
            raise InvalidInputError("inbox: an AsyncWorker needs an AsyncInbox")
        super().__init__(inbox._backend, options)
        self.inbox = inbox

    async def run(self) -> None:
        """Works until `stop`. Cancelling it cancels the handlers too."""
        await self._run()

    async def run_once(self) -> int:
        """Does what is due now, waits for its handlers, and returns how many it ran."""
        return await self._run_once()
