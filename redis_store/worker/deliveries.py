"""Running handlers for claimed deliveries, and keeping their leases alive."""

import asyncio
import inspect
import logging
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

from redis_store.errors import StoreError, StoreUnavailableError
from redis_store.inbox.leases import Lease, current_lease
from redis_store.models import DeliveryKind, WorkflowPendingRequest, WorkflowResponse
from redis_store.storage import events
from redis_store.storage.keys import Keyspace
from redis_store.storage.questions import Question
from redis_store.store.backend import Backend
from redis_store.tenancy import tenant_scope
from redis_store.transport.runtime import Mailbox, Task
from redis_store.worker.policy import Policy, milliseconds

log = logging.getLogger("redis_store.worker")

Handlers = dict[tuple[DeliveryKind, str], Callable[[Any], Any]]
_MAX_ERROR_LENGTH = 2000


@dataclass
class Delivery:
    """One item of the reply of lua/claim.lua."""

    lease: Lease
    question: Question
    row: bytes | None
    event: bytes | None

    @classmethod
    def decode(cls, keyspace: Keyspace, token: bytes, claimed: list[Any]) -> "Delivery":
        tenant_name, described, row, event = claimed
        question = Question(described)
        lease = Lease(keyspace.tenant(tenant_name.decode()), question.session_id, token)
        return cls(lease, question, row, event)

    def argument(self) -> WorkflowResponse | WorkflowPendingRequest:
        if self.question.kind is DeliveryKind.Answer:
            return self.question.response(self.lease.tenant.name)
        if self.row is None:
            raise StoreError("the expired request's row was deleted by hand")
        [request] = events.join([self.row], [self.event])
        return request.model_copy(update={"checkpoint_id": self.question.checkpoint_id})

    def __str__(self) -> str:
        question = self.question
        return (
            f"{question.kind} of request {question.request_id!r} in session "
            f"{question.session_id!r} of tenant {self.lease.tenant.name!r}, "
            f"attempt {question.attempts}"
        )


def _call_plain(handler: Callable[[Any], Any], argument: object) -> Any:
    try:
        return handler(argument)
    except StopIteration as error:  # a future cannot carry it, and would never resolve
        raise RuntimeError("the handler raised StopIteration") from error


class Crew:
    """Up to `concurrency` threads or tasks that run handlers, and one that renews their leases."""

    def __init__(
        self, backend: Backend, policy: Policy, handlers: Handlers, on_done: Callable[[], None]
    ) -> None:
        self._backend, self._policy, self._handlers = backend, policy, handlers
        self._on_done = on_done
        self._leases: set[Lease] = set()
        self._deliveries: Mailbox[Delivery | None] = backend.runtime.mailbox()
        self._members: list[Task] = []
        # Not the loop's own threads, which are few and also look up host names.
        self._threads = ThreadPoolExecutor(policy.concurrency, "redis-store-handler")
        self._is_closing = False
        self._renewal_stop: Mailbox[bool] = backend.runtime.mailbox()
        self._renewal = backend.runtime.spawn(self._renew(), "redis-store-leases")

    @property
    def busy(self) -> int:
        return len(self._leases)

    def start(self, delivery: Delivery) -> None:
        self._leases.add(delivery.lease)
        if len(self._members) < self.busy:
            self._members.append(self._backend.runtime.spawn(self._serve(), "redis-store-handler"))
        self._deliveries.put(delivery)

    async def close(self, *, interrupt: bool) -> None:
        """Waits for the handlers. Interrupted ones are delivered again when their lease lapses."""
        self._is_closing = True
        try:
            for member in self._members:
                self._deliveries.put(None)
                if interrupt:
                    member.cancel()
            for member in self._members:
                await member.join()
        finally:
            for member in self._members:
                member.cancel()
            self._threads.shutdown(wait=False)
            self._renewal_stop.put(True)
            await self._renewal.join()

    async def _serve(self) -> None:
        while delivery := await self._deliveries.get():
            try:
                failure = await self._backend.runtime.isolated(self._attempt(delivery))
                await self._report(delivery, failure)
            finally:
                self._leases.discard(delivery.lease)
                self._on_done()

    async def _attempt(self, delivery: Delivery) -> BaseException | None:
        """Runs in a context of its own, so nothing passes from one tenant's handler to the next."""
        lease, question, failure = delivery.lease, delivery.question, None
        current_lease.set(lease)
        try:
            with tenant_scope(lease.tenant.name):
                handler = self._handlers[question.kind, question.workflow_name]
                await self._call(handler, delivery.argument())
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and self._is_closing:
                raise  # a handler in a thread runs on, and stays fenced by its lease
            # Without the message, which may quote a prompt or an answer. list_failed has it.
            frames = "".join(traceback.format_tb(error.__traceback__)[2:]).rstrip()
            log.warning("%s: the handler raised %s\n%s", delivery, type(error).__name__, frames)
            failure = error
        lease.is_in_handler = False
        return failure

    async def _call(self, handler: Callable[[Any], Any], argument: object) -> None:
        is_async = self._backend.runtime.is_async
        if is_async and not inspect.iscoroutinefunction(handler):
            work = partial(copy_context().run, _call_plain, handler, argument)
            result = await asyncio.get_running_loop().run_in_executor(self._threads, work)
        else:
            result = handler(argument)
        if inspect.isgenerator(result) or inspect.isasyncgen(result):
            raise TypeError("the handler is a generator, so its body never ran")
        if inspect.isawaitable(result):
            if not is_async:
                raise TypeError("the handler returned an awaitable: use AsyncWorker")
            await result

    async def _report(self, delivery: Delivery, error: BaseException | None) -> None:
        lease, name, text = delivery.lease, "", b""
        if error is not None:
            name = type(error).__name__
            described = "".join(traceback.format_exception_only(error)).strip()
            text = described[:_MAX_ERROR_LENGTH].encode(errors="replace")
        while True:
            try:
                arguments = (lease.session_id, lease.token, name, text)
                if int(await self._backend.run("finish", lease.tenant, *arguments)):
                    log.debug("%s: finished", delivery)
                else:
                    log.info("%s: it was taken over, cancelled or erased meanwhile", delivery)
                return
            except StoreError as failure:
                log.warning("%s: its end is not recorded yet: %s", delivery, failure)
                if self._is_closing or not isinstance(failure, StoreUnavailableError):
                    return

    async def _renew(self) -> None:
        link, lease_ms = self._backend.link, milliseconds(self._policy.lease)
        while not await self._renewal_stop.get(lease_ms / 3000):
            renewals = [
                link.script(
                    "renew",
                    held.tenant.partition,
                    held.tenant.id,
                    held.session_id,
                    held.token,
                    lease_ms,
                )
                for held in self._leases.copy()
            ]
            try:
                await link.available(renewals, patience=0)
            except StoreError as failure:
                log.warning("leases could not be renewed: %s", failure)
