"""One run of a worker: what is due in which partition, and sleeping until something is."""

import asyncio
import logging
import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, Self

from redis_store.errors import StoreError, StoreUnavailableError
from redis_store.inbox.publishing import seconds_and_micros
from redis_store.models import DeliveryKind
from redis_store.storage.keys import Keyspace, Partition, workflow_fingerprint
from redis_store.storage.runs import new_response_run_id
from redis_store.store.backend import Backend
from redis_store.transport.link import Call, raise_first
from redis_store.transport.listener import ANYTHING
from redis_store.transport.runtime import Mailbox
from redis_store.worker.deliveries import Crew, Delivery, Handlers
from redis_store.worker.policy import LONGEST_BACKOFF, Policy, milliseconds

log = logging.getLogger("redis_store.worker")

NUDGE = b"."  # wakes the loop without news from the server
_RETRY = 0.25  # seconds until a partition that failed is tried again
_COMPLAINT_GAP = 30
_MOST_PER_CLAIM = 32


@dataclass
class Agenda:
    """When a partition next needs each duty, on the monotonic clock."""

    sweep_at: float = 0
    claim_at: float = math.inf
    retain_at: float = 0
    unsettled_claim: Call | None = None


class Shift:
    def __init__(
        self,
        backend: Backend,
        keyspace: Keyspace,
        policy: Policy,
        handlers: Handlers,
        mailbox: Mailbox[bytes],
    ) -> None:
        self._link, self._keyspace, self._policy = backend.link, keyspace, policy
        self._handlers, self._mailbox = handlers, mailbox
        self._id = os.urandom(8).hex()
        self._poll = policy.poll_interval.total_seconds()
        self._agendas = {partition: Agenda() for partition in keyspace.partitions}
        self._complained_at = -math.inf
        self._crew = Crew(backend, policy, handlers, lambda: mailbox.put(NUDGE))
        self.started = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _type: object, error: BaseException | None, _trace: object) -> None:
        await self._crew.close(interrupt=isinstance(error, asyncio.CancelledError))

    async def work(self, is_stopping: Callable[[], bool]) -> None:
        """Works until told to stop, and outlasts any outage."""
        try:
            while not is_stopping():
                if self._link.is_closed:
                    raise StoreError("the store was closed while its worker ran")
                await self._turn()
                await self._rest()
        finally:
            await self._leave()

    async def _turn(self) -> None:
        """Does one step of all that is due. A failing partition is put off; the others go on."""
        for duty in (self._sweep_due, self._claim, self._retain):
            try:
                await duty(0)
            except StoreError as failure:
                if monotonic() > self._complained_at + _COMPLAINT_GAP:
                    self._complained_at = monotonic()
                    log.warning("the worker keeps trying: %s", failure)

    async def _rest(self) -> None:
        """Sleeps until a duty is due, a handler ends or the server has news."""
        agendas = self._agendas.values()
        soonest = min(min(agenda.sweep_at, agenda.retain_at) for agenda in agendas)
        if self._free_places():
            soonest = min(soonest, *(agenda.claim_at for agenda in agendas))
        first = await self._mailbox.get(max(soonest - monotonic(), 0))
        now = monotonic()
        for news in {first, *self._mailbox.drain()}:
            if news == ANYTHING:
                for agenda in agendas:
                    agenda.sweep_at = now
            elif news and (partition := self._keyspace.by_prefix.get(news[1:])):
                agenda = self._agendas[partition]
                if news.startswith(b"s"):
                    agenda.sweep_at = now
                else:
                    agenda.claim_at = min(agenda.claim_at, now)

    async def catch_up(self, is_stopping: Callable[[], bool]) -> None:
        """Works until nothing is due. Unlike `work`, it raises when no server answers."""
        while not is_stopping():
            was_busy = self._crew.busy
            await self._sweep(self._keyspace.partitions, 0, None)
            started = await self._claim(None)
            if started or was_busy:
                await self._mailbox.get(self._poll if self._crew.busy else 0)
                self._mailbox.drain()
            elif not (self._due("sweep_at") or self._due("claim_at")):
                break
        while not is_stopping() and self._due("retain_at"):
            await self._retain(None)

    async def _leave(self) -> None:
        """Tells other workers not to count on this one's expiry handlers any more."""
        if any(kind is DeliveryKind.Expiry for kind, _ in self._handlers):
            with suppress(StoreError):  # then they notice by themselves, three polls later
                await self._sweep(self._keyspace.partitions, 0, 0)

    def _due(self, duty: str) -> list[Partition]:
        now = monotonic()
        return [p for p, agenda in self._agendas.items() if getattr(agenda, duty) <= now]

    def _free_places(self) -> int:
        return max(self._policy.concurrency - self._crew.busy, 0)

    def _queues(self) -> list[bytes]:
        return [
            b"%b:%b" % (kind.encode(), workflow_fingerprint(name))
            for kind, name in list(self._handlers)
        ]

    def _put_off(self, duty: str, calls: list[Call]) -> None:
        for call in calls:
            setattr(self._agendas[call.partition], duty, monotonic() + _RETRY)

    async def _run(
        self, duty: str, calls: list[Call], patience: float | None
    ) -> list[tuple[Agenda, Any]]:
        """The replies of the partitions that answer. The others are tried again soon."""
        if not calls:
            return []
        try:
            replies = await self._link.available(calls, patience)
        finally:
            self._put_off(duty, calls)
        return [
            (self._agendas[call.partition], reply)
            for call, reply in zip(calls, replies, strict=True)
            if not isinstance(reply, StoreError)
        ]

    async def _sweep_due(self, patience: float) -> None:
        lifetime = 3 * milliseconds(self._policy.poll_interval)
        await self._sweep(self._due("sweep_at"), lifetime, patience)

    async def _sweep(
        self, partitions: list[Partition], lifetime: int, patience: float | None
    ) -> None:
        calls = [
            self._link.script("sweep", partition, self._id, lifetime, *self._queues())
            for partition in partitions
        ]
        # Within the lease, so that one taken just after this sweep is seen before it can lapse.
        poll = min(self._poll, self._policy.lease.total_seconds())
        for agenda, (sweep_in, claim_in) in await self._run("sweep_at", calls, patience):
            now = monotonic()
            agenda.sweep_at = now + min(sweep_in / 1000, poll)
            agenda.claim_at = min(agenda.claim_at, now + claim_in / 1000)

    async def _retain(self, patience: float | None) -> None:
        retention = self._policy.retention
        if retention is None:
            for agenda in self._agendas.values():
                agenda.retain_at = math.inf
            return
        age = seconds_and_micros(retention)
        calls = [self._link.script("retain", p, *age) for p in self._due("retain_at")]
        pause = min(max(retention.total_seconds() / 2, _RETRY), 60)
        for agenda, more in await self._run("retain_at", calls, patience):
            agenda.retain_at = monotonic() + (0 if more else pause)

    async def _claim(self, patience: float | None) -> int:
        """Shares the free places among the partitions that have waited longest."""
        free = self._free_places()
        for partition in filter(self._link.hangs, self._due("claim_at")):
            self._agendas[partition].claim_at = monotonic() + _RETRY
        due = sorted(self._due("claim_at"), key=lambda p: self._agendas[p].claim_at)[:free]
        calls = [
            self._agendas[partition].unsettled_claim
            or self._claim_call(partition, free // len(due))
            for partition in due
        ]
        replies = await self._link.each(calls, patience) if calls else []
        self._put_off("claim_at", calls)
        before = self.started
        for call, reply in zip(calls, replies, strict=True):
            agenda = self._agendas[call.partition]
            # Sent again, such a claim returns the deliveries that it may have leased.
            agenda.unsettled_claim = call if isinstance(reply, StoreUnavailableError) else None
            if not isinstance(reply, StoreError):
                agenda.claim_at = monotonic() + reply[0] / 1000
                for claimed in reply[1:]:
                    self._crew.start(Delivery.decode(self._keyspace, call.token, claimed))
                    self.started += 1
        raise_first(replies)
        return self.started - before

    def _claim_call(self, partition: Partition, places: int) -> Call:
        policy = self._policy
        return self._link.script(
            "claim",
            partition,
            *(milliseconds(policy.lease), policy.max_attempts, milliseconds(policy.backoff)),
            milliseconds(max(LONGEST_BACKOFF, policy.backoff)),
            b"".join(new_response_run_id() for _ in range(min(places, _MOST_PER_CLAIM))),
            *self._queues(),
        )
